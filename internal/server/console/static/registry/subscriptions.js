// The list of subscriptions, and one subscription's page.
import { actionButton, confirmAction } from '../shell/actions.js';
import { formatDuration } from '../shell/age.js';
import { get, send } from '../shell/api.js';
import { badge, card, code, count, el, empty, facts, heading, href, link, notice, row, table } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { deadLetterList } from './deadletters.js';
import { buttonLink, counted, goWithOutcome, takeOutcome } from './parts.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Subscription } from './model.js' */

const figureNames = ['Backlog', 'In flight', 'Oldest', 'Dead letters'];

/**
 * Returns a subscription's figures, in the order of figureNames.
 * @param {Subscription} subscription
 */
function figures({ backlog, in_flight, oldest_age_ms, dead_letters }) {
  return [
    count(backlog),
    count(in_flight),
    backlog ? formatDuration(oldest_age_ms) : '–',
    dead_letters ? badge('error', count(dead_letters)) : '0',
  ];
}

/** @param {Visit} visit */
export async function subscriptionsPage(visit) {
  async function render() {
    /** @type {{subscriptions: Subscription[]}} */
    const { subscriptions } = await get(['subscriptions'], {}, visit.signal);
    if (subscriptions.length === 0) {
      return card(null, empty('There are none. A subscription hands each changed topic to a pool of workers.'));
    }
    const rows = subscriptions.map(subscription => [
      [link(subscription.name, 'subscriptions', subscription.name), subscription.starting && [' ', badge('starting')]],
      code(subscription.pattern),
      ...figures(subscription),
    ]);
    return card(null, table(['Name', 'Pattern', ...figureNames], rows, subscriptions.map(({ name }) => name)));
  }
  const create = may('admin') && buttonLink('New subscription', href('subscriptions', '', { view: 'new' }));
  return [heading('Subscriptions', create), takeOutcome(), await visit.live(render)];
}

/** @param {Visit} visit */
export async function subscriptionPage(visit) {
  const { name } = visit;
  const deadLetters = deadLetterList(visit);

  async function render() {
    /** @type {Subscription} */
    const subscription = await get(['subscriptions', name], {}, visit.signal);
    const work = facts(figures(subscription).map((figure, i) => [figureNames[i], figure]));
    return [
      el('div', { class: 'columns' }, card('Work', work), settingsCard(visit, subscription)),
      await deadLetters(subscription.dead_letters),
    ];
  }
  const edit = may('admin') && buttonLink('Edit', href('subscriptions', name, { view: 'edit' }));
  return [heading(name, edit), takeOutcome(), await visit.live(render)];
}

/**
 * @param {Visit} visit
 * @param {Subscription} subscription
 */
function settingsCard(visit, { name, pattern, lease, max_deliveries, start, backlog, dead_letters }) {
  async function remove() {
    const loss = `Its backlog of ${count(backlog)} and its ${counted(dead_letters, 'dead letter')} go with it.`;
    if (!await confirmAction(`Remove ${name}?`, 'Remove', loss)) return;
    await send('DELETE', ['subscriptions', name]);
    goWithOutcome(visit, href('subscriptions'), notice('good', `Removed ${name}.`));
  }
  return card('Settings',
    facts([
      ['Pattern', link(code(pattern), 'values', '', { match: pattern })],
      ['Lease', lease],
      ['Most deliveries', count(max_deliveries)],
      ['Started from', start],
    ]),
    may('admin') && row(actionButton('Remove', remove, { class: 'danger' })));
}
