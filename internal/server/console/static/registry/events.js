// The registry's history, newest first, with each new event as it happens.
import { get, url } from '../shell/api.js';
import { follow } from '../shell/stream.js';
import { card, el, failure, heading, link, pagedTable, tableRow, time } from '../shell/dom.js';

/** @import { Visit } from '../shell/visit.js' */

/**
 * One change to the registry. Which of the optional properties it has depends on its kind.
 * @typedef {object} RegistryEvent
 * @property {number} sequence counts from 1, without gaps
 * @property {string} at
 * @property {string} kind
 * @property {string} [actor]
 * @property {{name: string}} [definition]
 * @property {{name: string}} [subscription]
 * @property {string} [type]
 * @property {string} [version]
 * @property {number} [major]
 * @property {{from: number, to: number}} [conversion]
 * @property {string} [consumer]
 * @property {string[]} [changed]
 * @property {string} [compatibility]
 * @property {number} [default_major]
 * @property {string} [dedup_window]
 * @property {boolean} [forced]
 */

const columns = ['#', 'When', 'Who', 'What', 'About'];
const pageSize = 50;

/** @param {Visit} visit */
export async function eventsPage({ signal }) {
  /** @type {{latest: number}} */
  let { latest } = await get(['events'], { limit: 1 });
  const whenEmpty = el('p', null, 'The registry has not changed yet.');
  const [listing, footer] = await pagedTable(columns, (last = latest) => eventsUpTo(last), whenEmpty);

  follow(() => url(['events'], { after: latest }), signal, (_, data) => {
    if (!data) return;
    /** @type {RegistryEvent} */
    const event = JSON.parse(data);
    const isNew = event.sequence > latest; // This is also false for an error, which has no sequence.
    if (!isNew) return;
    latest = event.sequence;
    listing.hidden = false;
    whenEmpty.hidden = true;
    listing.tBodies[0].prepend(tableRow(eventRow(event)));
  }).catch(error => footer.append(failure(error)));

  return [heading('Events'), card(null, listing, footer)];
}

/**
 * Loads the page of events that ends with a sequence. The API lists events oldest first, so pages go backwards.
 * @param {number} last
 */
async function eventsUpTo(last) {
  const after = Math.max(last - pageSize, 0);
  /** @type {{events: RegistryEvent[]}} */
  const { events } = await get(['events'], { after, limit: last - after });
  return { rows: events.reverse().map(eventRow), next: after || undefined };
}

/** @param {RegistryEvent} event */
function eventRow(event) {
  const details = [
    event.definition?.name ?? event.subscription?.name,
    event.type && link(event.type, 'types', event.type),
    event.version,
    event.major && `v${event.major}`,
    event.conversion && `from v${event.conversion.from} to v${event.conversion.to}`,
    event.consumer && `by ${event.consumer}`,
    event.changed?.join(', '),
    event.compatibility,
    event.default_major && `default major ${event.default_major}`,
    event.dedup_window && `dedup window ${event.dedup_window}`,
    event.forced && 'forced',
  ];
  const about = details.map(detail => detail ? [detail, ' '] : null);
  return [String(event.sequence), time(event.at), event.actor, event.kind.replaceAll('_', ' '), about];
}
