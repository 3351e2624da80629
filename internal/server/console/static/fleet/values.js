// Listings of values, and the first page of an empty store.
import { get, getExact } from '../shell/api.js';
import { card, code, el, faint, heading, href, link, pagedTable, time } from '../shell/dom.js';
import { brief } from '../shell/json.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { ApiObject } from '../shell/json.js' */

const columns = ['Topic', 'Version', 'Value', 'Produced'];
const pageSize = 50;

/**
 * Shows the topic that the visit names, or else lists the values that its query selects.
 * @param {Visit} visit
 */
export async function valuesPage(visit) {
  const { find, type, fingerprint } = visit.query;
  const { topic, match, under } = await interpretSearch(find);
  if (topic) {
    location.replace(href('values', topic));
    return [];
  }

  /** @param {string} [cursor] */
  async function loadPage(cursor) {
    const page = await getExact(['state'], { type, fingerprint, match, under, cursor, limit: pageSize });
    const damagedRows = (page.get('damaged') ?? []).map(damagedRow);
    return { rows: [...page.get('entries').map(entryRow), ...damagedRows], next: page.get('next') };
  }

  const filter = find ?? type ?? fingerprint;
  const listing = await pagedTable(columns, loadPage, filter ? noMatches() : welcome());
  return [heading('Values', filter && code(filter)), card(null, listing)];
}

/**
 * Decides whether the text in the search box is a topic, a pattern to match, or a place to list everything under.
 * @param {string | undefined} text
 * @returns {Promise<{topic?: string, match?: string, under?: string}>}
 */
async function interpretSearch(text) {
  if (!text) return {};
  if (text.includes('>')) return { match: text };
  const segments = text.split('.').length;
  const isShapedLikeTopic = segments >= 3 && segments % 2 === 1;
  if (!isShapedLikeTopic) return { under: text };
  if (text.includes('*')) return { match: text };
  // Site.1.Sensor is shaped like a topic, but the user may mean all the sensors of that site.
  return await hasChildren(text) ? { under: text } : { topic: text };
}

/**
 * Reports whether any topics lie under a place. A failure counts as none: the topic's page will then explain it.
 * @param {string} place
 */
async function hasChildren(place) {
  try {
    const { children } = await get(['tree'], { under: place, limit: 1 });
    return children.length > 0;
  } catch {
    return false;
  }
}

/** @param {ApiObject} entry */
function entryRow(entry) {
  const topic = entry.get('topic');
  const value = entry.has('value') ? code(brief(entry.get('value'))) : faint('kept elsewhere');
  return [link(code(topic), 'values', topic), entry.get('version'), value, time(entry.get('produced_at'))];
}

/** @param {string} topic */
function damagedRow(topic) {
  return [link(code(topic), 'values', topic), '', faint('damaged'), ''];
}

function noMatches() {
  return el('p', null,
    'No value matches. In a pattern, ', code('*'),
    ' stands for one segment and a final ', code('>'), ' for the rest.');
}

function welcome() {
  const base = location.origin + location.pathname;
  const schema = '{"type": "record", "name": "Battery_v1", "fields": [{"name": "percent", "type": "int"}]}';
  return [
    el('p', null, 'Nothing is stored yet. Register a schema and put a value:'),
    el('pre', null,
      `curl ${base}v1/schemas -d '${schema}'\n` +
      `curl -X PUT ${base}v1/state/Site.berlin.Battery -d '{"percent": 87}'`),
    el('p', { class: 'faint' }, 'Or look at a simulated fleet, with ', code('statestored demo'), '.'),
  ];
}
