// The registry's history, newest first, with filters, and with each new event as it happens.
import { get, parseAnswer, url } from '../shell/api.js';
import {
  badge, button, card, code, el, empty, faint, field, heading, link, row, table, textInput, time,
} from '../shell/dom.js';
import { showError } from '../shell/messages.js';
import { follow } from '../shell/stream.js';
import { update } from '../shell/update.js';
import { EventLog } from './eventlog.js';
import { counted } from './parts.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Change, LoggedEvent, RegistryEvent } from './eventlog.js' */

const columns = ['#', 'When', 'Who', 'What', 'Changes'];
const pageSize = 50;
const eventsPerRequest = 1000;

/**
 * The query's q, kind and actor filter the events.
 * @param {Visit} visit
 */
export async function eventsPage(visit) {
  const log = await loadLog(visit.signal);
  let limit = pageSize;
  const search = textInput('event-text', visit.query.q, { type: 'search', oninput: applyFilters });
  const kindMenu = el('select', { id: 'kind', onchange: applyFilters });
  const actorMenu = el('select', { id: 'actor', onchange: applyFilters });
  const listing = el('div', { class: 'event-list' });
  const status = el('span');

  function applyFilters() {
    visit.setQuery({ q: search.value.trim(), kind: kindMenu.value, actor: actorMenu.value });
    limit = pageSize;
    draw();
  }

  function showMore() {
    limit += pageSize;
    draw();
  }

  function draw() {
    const { kind, actor } = visit.query;
    update(kindMenu, options(log.events.map(event => event.kind), kind, kindLabel));
    update(actorMenu, options(log.events.map(event => event.actor), actor, String));
    const matching = log.events.filter(event => matches(event, visit.query));
    const shown = matching.slice(-limit).reverse();
    const rows = shown.map(event => eventRow(event, log.hasSubjectOf(event)));
    update(listing,
      shown.length > 0
        ? table(columns, rows, shown.map(({ sequence }) => String(sequence)))
        : empty(log.events.length > 0 ? 'No event matches.' : 'The registry has not changed yet.'),
      row(
        matching.length > limit && button('More', showMore),
        el('span', { class: 'faint', role: 'status' }, `${shown.length} of ${counted(log.events.length, 'event')}`)));
  }

  let isDrawPlanned = false;
  follow(() => url(['events'], { after: log.events.length }), visit.signal, (name, data) => {
    if (name === 'open') update(status, badge('live'));
    if (name === 'stale') update(status, badge('stale', 'reconnecting'));
    /** @type {RegistryEvent | undefined} */
    const event = data ? parseAnswer(data) : undefined;
    if (event?.sequence !== log.events.length + 1) return; // A heartbeat or an error has no sequence.
    log.add(event);
    if (isDrawPlanned) return;
    isDrawPlanned = true;
    requestAnimationFrame(() => {
      isDrawPlanned = false;
      draw();
    });
  }).catch(showError);

  draw();
  return [
    heading('Events', status),
    el('div', { class: 'event-filters' },
      field('Type, name or other text', search), field('Kind', kindMenu), field('Who', actorMenu)),
    card(null, listing),
  ];
}

/** @param {AbortSignal} signal */
async function loadLog(signal) {
  const log = new EventLog();
  for (;;) {
    /** @type {{events: RegistryEvent[], latest: number}} */
    const { events, latest } = await get(['events'], { after: log.events.length, limit: eventsPerRequest }, signal);
    for (const event of events) log.add(event);
    if (log.events.length >= latest) return log;
  }
}

/**
 * @param {LoggedEvent} event
 * @param {Visit['query']} filters
 */
function matches(event, { q, kind, actor }) {
  if (kind && event.kind !== kind) return false;
  if (actor && event.actor !== actor) return false;
  return !q || textsOf(event).some(text => text.toLowerCase().includes(q.toLowerCase()));
}

/**
 * Returns the strings within a value, at any depth.
 * @param {unknown} value
 * @returns {string[]}
 */
function textsOf(value) {
  if (typeof value === 'string') return [value];
  return value && typeof value === 'object' ? Object.values(value).flatMap(textsOf) : [];
}

/** @param {string} kind */
const kindLabel = kind => kind.replace(/^topic_/, 'definition_').replaceAll('_', ' ');

/**
 * @param {string[]} values may have repeats
 * @param {string | undefined} chosen
 * @param {(value: string) => string} labelOf
 */
function options(values, chosen, labelOf) {
  const distinct = [...new Set(chosen ? [...values, chosen] : values)].sort();
  return [
    el('option', { value: '' }, 'Any'),
    distinct.map(value => el('option', { value, 'data-key': value, selected: value === chosen }, labelOf(value))),
  ];
}

/**
 * @param {LoggedEvent} event
 * @param {boolean} hasPage whether the event's definition or subscription still exists
 */
function eventRow(event, hasPage) {
  const { sequence, at, actor, kind, type, version, previousVersion, changes } = event;
  const comparison = previousVersion
    && link(`Compare with ${previousVersion}`, 'types', type, { from: previousVersion, to: version });
  return [
    String(sequence),
    time(at),
    actor,
    [el('strong', null, kindLabel(kind)), el('div', null, about(event, hasPage))],
    [changes.map(changeLine), comparison],
  ];
}

/**
 * @param {LoggedEvent} event
 * @param {boolean} hasPage
 */
function about(event, hasPage) {
  const { definition, subscription, conversion, type, actor, consumer } = event;
  const details = [
    definition && (hasPage ? link(definition.name, 'definitions', definition.name) : definition.name),
    subscription && (hasPage ? link(subscription.name, 'subscriptions', subscription.name) : subscription.name),
    !definition && type && link(type, 'types', type),
    event.version,
    event.version && event.compatibility && `(${event.compatibility})`,
    event.major && `v${event.major}`,
    conversion && `v${conversion.from} to v${conversion.to}`,
    consumer && (consumer === actor ? `by ${consumer}` : `on behalf of ${consumer}`),
    event.forced && 'by force',
    event.subject && `subject ${event.subject}`,
    event.subject_version && `version ${event.subject_version}`,
    event.kind === 'schema_identified' && `id ${event.id}`,
    event.level,
    event.mode,
  ];
  return details.map(detail => detail ? [detail, ' '] : null);
}

/** @param {Change} change */
function changeLine({ name, before, after }) {
  const shown = (/** @type {unknown} */ value) => code(typeof value === 'string' ? value : JSON.stringify(value));
  return el('div', null,
    faint(`${name}: `),
    before !== undefined && [el('del', null, shown(before)), ' → '],
    after === undefined ? 'not set' : shown(after));
}
