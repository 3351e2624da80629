// Subscriptions, their backlogs and their dead letters.
import { get, getExact, request, url } from '../shell/api.js';
import {
  badge, button, card, code, count, el, facts, failure, faint, fill, heading, link, pagedTable, row, table, time,
} from '../shell/dom.js';
import { brief } from '../shell/json.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { ApiObject } from '../shell/json.js' */

/**
 * @typedef {object} Subscription
 * @property {string} name
 * @property {string} pattern
 * @property {string} lease
 * @property {number} max_deliveries
 * @property {string} start
 * @property {boolean} [starting]
 * @property {number} backlog
 * @property {number} in_flight
 * @property {number} oldest_age_ms
 * @property {number} dead_letters
 */

const timeUnits = [
  { unit: 'd', ms: 86_400_000 },
  { unit: 'h', ms: 3_600_000 },
  { unit: 'min', ms: 60_000 },
];

/**
 * Writes a duration in the largest unit of which it has at least two, such as "90 min".
 * @param {number} durationMs
 */
function formatAge(durationMs) {
  const { unit, ms } = timeUnits.find(({ ms }) => durationMs >= 2 * ms) ?? { unit: 's', ms: 1000 };
  return `${Math.floor(durationMs / ms)} ${unit}`;
}

const figureNames = ['Backlog', 'In flight', 'Oldest', 'Dead letters'];

/**
 * Returns a subscription's figures, in the order of figureNames.
 * @param {Subscription} subscription
 */
function figures({ backlog, in_flight, oldest_age_ms, dead_letters }) {
  return [
    count(backlog),
    count(in_flight),
    backlog ? formatAge(oldest_age_ms) : '–',
    dead_letters ? badge('error', count(dead_letters)) : '0',
  ];
}

/**
 * Shows the subscription that the visit names, or else lists them all.
 * @param {Visit} visit
 */
export async function subscriptionsPage(visit) {
  if (visit.name) return subscriptionPage(visit);
  /** @type {{subscriptions: Subscription[]}} */
  const { subscriptions } = await get(['subscriptions']);
  const rows = subscriptions.map(subscription => [
    [link(subscription.name, 'subscriptions', subscription.name), subscription.starting && [' ', badge('starting')]],
    code(subscription.pattern),
    ...figures(subscription),
  ]);
  const whenEmpty = el('p', null,
    'There are none. A subscription hands each changed topic to a pool of workers; ',
    code('statestored subscription create'), ' makes one.');
  return [
    heading('Subscriptions'),
    card(null, rows.length ? table(['Name', 'Pattern', ...figureNames], rows) : whenEmpty),
  ];
}

/** @param {Visit} visit */
async function subscriptionPage({ name, reload }) {
  /** @type {Subscription} */
  const subscription = await get(['subscriptions', name]);
  const alerts = el('div');
  const deadLetters = await deadLetterTable(name, reload, alerts).catch(failure);
  const work = facts(figures(subscription).map((figure, i) => [figureNames[i], figure]));
  const settings = facts([
    ['Pattern', link(code(subscription.pattern), 'values', '', { find: subscription.pattern })],
    ['Lease', subscription.lease],
    ['Most deliveries', String(subscription.max_deliveries)],
    ['Started from', subscription.start],
  ]);
  return [
    heading(subscription.name),
    alerts,
    el('div', { class: 'columns' }, card('Work', work), card('Settings', settings)),
    card('Dead letters', deadLetters),
  ];
}

/**
 * Lists a subscription's dead letters, each with buttons to replay it and to drop it.
 * @param {string} name
 * @param {() => void} reload is called when a button's request has succeeded
 * @param {Element} alerts shows why a button's request has failed
 */
function deadLetterTable(name, reload, alerts) {
  const path = ['subscriptions', name, 'dead-letters'];

  /**
   * @param {string} label
   * @param {string} method
   * @param {...string} parts the rest of the request's path
   */
  function actionButton(label, method, ...parts) {
    const target = url([...path, ...parts]);
    return button(label, () => request(target, { method }).then(reload, error => fill(alerts, failure(error))));
  }

  /** @param {ApiObject} letter */
  function letterRow(letter) {
    const topic = letter.get('topic');
    const entry = letter.get('entry');
    const whyNoValue = entry ? 'kept elsewhere' : letter.get('removal') ?? 'unreadable';
    return [
      link(code(topic), 'values', topic),
      entry?.has('value') ? code(brief(entry.get('value'))) : faint(whyNoValue),
      letter.get('reason'),
      String(letter.get('delivery_count')),
      time(letter.get('died_at')),
      row(actionButton('Replay', 'POST', topic, 'replay'), actionButton('Drop', 'DELETE', topic)),
    ];
  }

  /** @param {string} [cursor] */
  async function loadPage(cursor) {
    const page = await getExact(path, { cursor });
    return { rows: page.get('dead_letters').map(letterRow), next: page.get('next') };
  }

  const columns = ['Topic', 'Value', 'Reason', 'Deliveries', 'Since', 'Actions'];
  return pagedTable(columns, loadPage, el('p', { class: 'faint' }, 'There are none.'));
}
