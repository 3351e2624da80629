// One definition's page, with the steps of its lifecycle.
import { actionButton, confirmAction } from '../shell/actions.js';
import { get, send } from '../shell/api.js';
import { card, code, count, el, facts, faint, heading, href, link, notice, row } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { consumerLines, producerLines, stateLabel } from './definitions.js';
import { buttonLink, goWithOutcome, takeOutcome } from './parts.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Definition } from './model.js' */

/** The steps of the lifecycle. */
const transitions = [
  { from: 'draft', to: 'active', verb: 'Activate', effect: 'Its topics then take writes.' },
  { from: 'active', to: 'deprecated', verb: 'Deprecate', effect: 'It retires when its deprecation window ends.' },
  { from: 'deprecated', to: 'active', verb: 'Activate', effect: 'It then no longer retires by itself.' },
  { from: 'deprecated', to: 'retired', verb: 'Retire', effect: 'Its topics then refuse puts. This cannot be undone.' },
];

/** @param {Visit} visit */
export async function definitionPage(visit) {
  const { name } = visit;
  async function render() {
    /** @type {Definition} */
    const definition = await get(['topics', name], {}, visit.signal);
    return el('div', { class: 'columns' }, topicsCard(definition), limitsCard(visit, definition));
  }
  return [
    heading(name,
      link('Events', 'events', '', { q: name }),
      may('admin') && buttonLink('Edit', href('definitions', name, { view: 'edit' }))),
    takeOutcome(),
    await visit.live(render),
  ];
}

/** @param {Definition} definition */
function topicsCard(definition) {
  const { description, pattern, type, rules } = definition;
  return card('Topics',
    description && el('p', { class: 'keep-lines' }, description),
    facts([
      ['Pattern', link(code(pattern), 'values', '', { match: pattern })],
      ['Type', link(type, 'types', type)],
      ['Producers', producerLines(definition)],
      ['Consumers', consumerLines(definition) ?? faint('nobody listed')],
      ['Rules', rules?.map(rule => el('pre', null, rule)) ?? faint('none')],
    ]));
}

/**
 * @param {Visit} visit
 * @param {Definition} definition
 */
function limitsCard(visit, definition) {
  const { name, state, ttl, dedup_window, history, history_for, deprecation_window } = definition;
  const kept = [history && `the last ${count(history)}`, history_for && `for ${history_for}`].filter(Boolean);

  const stateButtons = transitions.filter(({ from }) => from === state).map(({ to, verb, effect }) =>
    actionButton(verb, async () => {
      if (!await confirmAction(`${verb} ${name}?`, verb, effect)) return;
      await send('PUT', ['topics', name, 'state'], { json: { state: to } });
      visit.refresh();
    }));

  async function remove() {
    if (!await confirmAction(`Remove ${name}?`, 'Remove', 'Its values stay, and any producer may write them.')) return;
    await send('DELETE', ['topics', name]);
    goWithOutcome(visit, href('definitions'), notice('good', `Removed ${name}.`));
  }

  const isRemovable = state === 'draft' || state === 'retired';
  return card('Lifetime',
    facts([
      ['State', stateLabel(definition)],
      ['TTL', ttl ?? faint('none')],
      ['History', kept.join(', ') || faint('none')],
      ['Dedup window', dedup_window],
      ['Deprecation window', deprecation_window],
    ]),
    may('admin') && row(stateButtons, isRemovable && actionButton('Remove', remove, { class: 'danger' })));
}
