// The list of topic definitions.
import { get } from '../shell/api.js';
import { badge, card, code, el, empty, faint, heading, href, link, table, time } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { producersOf } from './model.js';
import { buttonLink, majorList, takeOutcome } from './parts.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Definition } from './model.js' */

const columns = ['Name', 'Pattern', 'Type', 'Producers', 'Consumers', 'State'];

/** @param {Visit} visit */
export async function definitionsPage(visit) {
  const { producer, consumer, type, state } = visit.query;
  const filter = producer ?? consumer ?? type ?? state;

  async function render() {
    /** @type {{topics: Definition[]}} */
    const { topics } = await get(['topics'], { producer, consumer, type, state }, visit.signal);
    if (topics.length > 0) return card(null, table(columns, topics.map(definitionRow), topics.map(({ name }) => name)));
    return card(null, empty('There are none. A definition says who writes some topics, and who reads them.'));
  }
  return [
    heading('Definitions',
      filter && [code(filter), link('Show all', 'definitions')],
      may('admin') && buttonLink('New definition', href('definitions', '', { view: 'new', type }))),
    takeOutcome(),
    await visit.live(render),
  ];
}

/** @param {Definition} definition */
function definitionRow(definition) {
  const { name, pattern, type } = definition;
  return [
    link(name, 'definitions', name),
    link(code(pattern), 'values', '', { match: pattern }),
    link(type, 'types', type),
    producerLines(definition),
    consumerLines(definition),
    stateLabel(definition),
  ];
}

/** @param {Definition} definition */
export function producerLines(definition) {
  if (definition.producers?.includes('*')) return 'anyone';
  return producersOf(definition).map(producer => el('div', null, link(producer, 'definitions', '', { producer })));
}

/** @param {Definition} definition */
export function consumerLines({ consumers }) {
  return consumers?.map(({ id, majors }) =>
    el('div', null, link(id, 'definitions', '', { consumer: id }), ' ', faint(majorList(majors))));
}

/** @param {Definition} definition */
export function stateLabel({ state, sunset_at }) {
  return [badge(state), state === 'deprecated' && el('div', { class: 'faint' }, 'until ', time(sunset_at))];
}
