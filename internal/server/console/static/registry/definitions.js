// The list of topic definitions.
import { get } from '../shell/api.js';
import { badge, card, code, el, faint, heading, link, table, time } from '../shell/dom.js';

/** @import { Visit } from '../shell/visit.js' */

/** @typedef {{id: string, majors: number[]}} Consumer */

/**
 * @typedef {object} Definition
 * @property {string} name
 * @property {string} [description]
 * @property {string} pattern
 * @property {string} type
 * @property {string} producer
 * @property {Consumer[]} [consumers]
 * @property {string} [ttl]
 * @property {string} state
 * @property {string} [sunset_at]
 */

const columns = ['Name', 'Pattern', 'Type', 'Producer', 'Consumers', 'TTL', 'State'];

/** @param {Visit} visit */
export async function definitionsPage({ query }) {
  const { producer, consumer, type, state } = query;
  /** @type {{topics: Definition[]}} */
  const { topics } = await get(['topics'], { producer, consumer, type, state });
  const filter = producer ?? consumer ?? type ?? state;
  const whenEmpty = el('p', null,
    'There are none. A definition says who writes some topics and who reads them; ',
    code('statestored topic define'), ' makes one.');
  return [
    heading('Definitions', filter && code(filter)),
    card(null, topics.length ? table(columns, topics.map(definitionRow)) : whenEmpty),
  ];
}

/** @param {Definition} definition */
function definitionRow({ name, description, pattern, type, producer, consumers, ttl, state, sunset_at }) {
  return [
    [name, description && el('div', { class: 'faint' }, description)],
    link(code(pattern), 'values', '', { find: pattern }),
    link(type, 'types', type),
    link(producer, 'definitions', '', { producer }),
    consumers?.map(consumerLine),
    ttl,
    [badge(state), state === 'deprecated' && el('div', { class: 'faint' }, 'until ', time(sunset_at))],
  ];
}

/** @param {Consumer} consumer */
function consumerLine({ id, majors }) {
  const versions = majors.map(major => `v${major}`).join(', ');
  return el('div', null, link(id, 'definitions', '', { consumer: id }), ' ', faint(versions));
}
