// The first page: what is stored, and what needs attention. It leaves out the parts that the token may not see.
import { age, formatDuration } from '../shell/age.js';
import { get } from '../shell/api.js';
import { badge, card, code, count, el, empty, faint, heading, href, link, row, table } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { loadTypes, typesCard } from './usage.js';
import { welcome } from './welcome.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { UsedType } from './usage.js' */

/** @typedef {{name: string, backlog: number, oldest_age_ms: number, dead_letters: number}} Subscription */
/** @typedef {{topic: string, identity?: string, code: string, detail: string, at: string, count: number}} Refusal */

const shownRefusals = 10;

/** @param {Visit} visit */
export async function overviewPage(visit) {
  return [heading('Overview'), await visit.live(() => overview(visit.signal))];
}

/** @param {AbortSignal} signal */
async function overview(signal) {
  /** @type {[UsedType[] | false, {subscriptions: Subscription[]} | false, {refusals: Refusal[]} | false]} */
  const [types, queues, refused] = await Promise.all([
    may('registry') && loadTypes(signal),
    (may('registry') || may('work')) && get(['subscriptions'], {}, signal),
    may('read') && get(['refusals'], {}, signal),
  ]);
  if (!types && !queues && !refused) return card(null, empty('This token has no scope for anything on this page.'));

  const values = types ? sum(types.map(type => type.values)) : 0;
  const pending = types ? pendingMajors(types) : [];
  const subscriptions = queues ? queues.subscriptions : [];
  const tiles = [
    types && tile('Values', values, href('values')),
    types && tile('Types', types.length, href('types')),
    types && tile('Pending majors', pending.length, href('types'), 'warning'),
    queues && tile('Backlog', sum(subscriptions.map(s => s.backlog)), href('subscriptions')),
    queues && tile('Dead letters', sum(subscriptions.map(s => s.dead_letters)), href('subscriptions'), 'error'),
  ];
  const readable = el('p', null, 'This token may not read the registry. It may ', link('read values', 'values'), '.');
  return [
    part('welcome', types && values === 0 && card('Welcome', welcome())),
    part('values', !types && refused && card(null, readable)),
    part('tiles', tiles.some(Boolean) && el('div', { class: 'tiles' }, tiles)),
    part('types', types && types.length > 0 && typesCard(types)),
    part('work', queues && el('div', { class: 'columns' }, types && pendingCard(pending), backlogCard(subscriptions))),
    part('refusals', refused && refusalsCard(refused.refusals)),
  ];
}

/**
 * Names a part of the page, so that a refresh keeps it when another part comes or goes.
 * @param {string} key
 * @param {HTMLElement | false} element
 */
function part(key, element) {
  if (element) element.dataset.key = key;
  return element;
}

/** @param {number[]} numbers */
const sum = numbers => numbers.reduce((total, n) => total + n, 0);

/**
 * @param {string} label
 * @param {number} figure
 * @param {string} address
 * @param {string} [tone] colours a figure above zero
 */
function tile(label, figure, address, tone = '') {
  return el('a', { class: `card tile ${figure > 0 ? tone : ''}`, href: address },
    faint(label), ' ', el('strong', null, count(figure)));
}

/** @param {UsedType[]} types */
function pendingMajors(types) {
  return types.flatMap(({ majors }) => majors.filter(({ status }) => status === 'pending'));
}

/** @param {UsedType['majors']} majors */
function pendingCard(majors) {
  const names = majors.map(({ type, major }) => `${type} v${major}`);
  const rows = majors.map(({ type, waiting_for, status_changed_at }, i) => [
    link(names[i], 'types', type),
    row(waiting_for?.map(consumer => badge('pending', consumer))),
    age(status_changed_at),
  ]);
  const whenEmpty = empty('No breaking change is waiting for its consumers.');
  return card('Pending majors', rows.length ? table(['Major', 'Waiting for', 'Since'], rows, names) : whenEmpty);
}

/** @param {Subscription[]} subscriptions */
function backlogCard(subscriptions) {
  const worstFirst = subscriptions.toSorted((a, b) => b.dead_letters - a.dead_letters || b.backlog - a.backlog);
  const rows = worstFirst.map(({ name, backlog, oldest_age_ms, dead_letters }) => [
    link(name, 'subscriptions', name),
    count(backlog),
    backlog ? formatDuration(oldest_age_ms) : '–',
    dead_letters ? badge('error', count(dead_letters)) : '0',
  ]);
  const listing = table(['Subscription', 'Backlog', 'Oldest', 'Dead letters'], rows, worstFirst.map(s => s.name));
  return card('Backlogs', rows.length ? listing : empty('There are no subscriptions.'));
}

/** @param {Refusal[]} refusals */
function refusalsCard(refusals) {
  const older = refusals.slice(shownRefusals);
  const latest = refusals.slice(0, shownRefusals);
  return card('Recent refusals',
    latest.length > 0 ? refusalTable(latest) : empty('This server has refused no write lately.'),
    older.length > 0 && el('details', null, el('summary', null, `${older.length} older`), refusalTable(older)));
}

/** @param {Refusal[]} refusals */
function refusalTable(refusals) {
  const rows = refusals.map(refusal => [
    [
      link(code(refusal.topic), 'values', refusal.topic),
      refusal.identity && el('div', { class: 'faint' }, `by ${refusal.identity}`),
    ],
    [badge('error', refusal.code), ' ', refusal.detail],
    count(refusal.count),
    age(refusal.at),
  ]);
  const keys = refusals.map(refusal => `${refusal.topic} ${refusal.code} ${refusal.identity}`);
  return el('div', { class: 'refusals' }, table(['Topic', 'Why', 'Times', 'Latest'], rows, keys));
}
