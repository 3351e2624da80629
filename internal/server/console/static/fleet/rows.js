// Turns entries into the rows and columns of a table, and sorts them.
import { ExactNumber, format } from '../shell/json.js';
import { unescapeID } from './ids.js';
import { compareKeys, naturalKey, sortKey } from './order.js';

/** @import { ApiObject, Json } from '../shell/json.js' */
/** @import { SortKey } from './order.js' */

/**
 * @typedef {object} Cell
 * @property {string} text
 * @property {'text' | 'number' | 'null'} kind
 * @property {SortKey} [key] is worked out when it is first needed
 */

/**
 * One topic. A row never changes: a new value makes a new row.
 * @typedef {object} Row
 * @property {string} topic
 * @property {string} order the topic's natural key
 * @property {string} revision
 * @property {Map<string, Cell>} cells by the name of their column
 * @property {string} lastID the column of the topic's last id
 * @property {string} [note] why the row has no value
 */

/**
 * A column's name is what a `where` calls it, such as ids.Site or value.percent, or else attribute, version or age.
 * @typedef {object} Column
 * @property {string} name
 * @property {string} label
 * @property {number} length of its longest text
 * @property {boolean} isNumeric
 */

/** A record or a map inside a value gets a column for each member, if it has no more than this. */
const maxNestedMembers = 8;
/** With more fields than this, one column shows each whole value. */
const maxFieldColumns = 100;

/**
 * @param {Json} value
 * @returns {Cell}
 */
function cellOf(value) {
  if (typeof value === 'string') return { text: value, kind: 'text' };
  if (value instanceof ExactNumber) return { text: value.text, kind: 'number' };
  const oneLine = format(value).replace(/,\n */g, ', ').replace(/\n */g, '');
  return { text: oneLine, kind: value === null ? 'null' : 'text' };
}

/**
 * Returns the row of a topic whose value cannot be shown.
 * @param {string} topic
 * @param {string} [note]
 * @returns {Row}
 */
export function rowWithoutValue(topic, note) {
  const segments = topic.split('.').map(unescapeID);
  const cells = new Map([['attribute', cellOf(segments[segments.length - 1])]]);
  let lastID = '';
  for (let i = 0; i + 1 < segments.length; i += 2) {
    lastID = `ids.${segments[i]}`;
    for (let n = 2; cells.has(lastID); n++) lastID = `ids.${segments[i]} ${n}`; // A kind may occur twice in a topic.
    cells.set(lastID, cellOf(segments[i + 1]));
  }
  return { topic, order: naturalKey(segments.join('\0')), revision: '', cells, lastID, note };
}

/** @param {ApiObject} entry */
export function rowOf(entry) {
  const row = rowWithoutValue(entry.get('topic'), entry.has('value') ? undefined : 'kept elsewhere');
  row.revision = String(entry.get('revision'));
  row.cells.set('version', cellOf(entry.get('version') ?? ''));
  const moment = entry.get('stored_at') ?? entry.get('produced_at');
  if (moment) row.cells.set('age', { text: moment, kind: 'text', key: -Date.parse(moment) });
  if (entry.has('value')) row.cells.set('value', cellOf(entry.get('value')));
  if (entry.get('value') instanceof Map) addMembers(row.cells, 'value', entry.get('value'));
  return row;
}

/**
 * @param {Map<string, Cell>} cells
 * @param {string} path
 * @param {Map<string, Json>} object
 */
function addMembers(cells, path, object) {
  for (const [key, member] of object) {
    // The brackets keep a map's key "a.b" apart from the member b of its key "a".
    const name = key.includes('.') ? `${path}[${JSON.stringify(key)}]` : `${path}.${key}`;
    const isSpread = member instanceof Map && member.size > 0 && member.size <= maxNestedMembers;
    if (isSpread) addMembers(cells, name, member);
    else cells.set(name, cellOf(member));
  }
}

/** @type {Partial<Record<string, string>>} */
const labels = { attribute: 'Attribute', value: 'Value', version: 'Version', age: 'Age' };

/**
 * Returns a column for each id and each field. Rows of several attributes have few fields in common, so they get one
 * column for the attribute and one for the whole value instead.
 * @param {Row[]} rows in the order of their topics
 */
export function columnsOf(rows) {
  /** @type {Map<string, Column>} */
  const found = new Map();
  /** @param {string} name */
  function column(name) {
    const known = found.get(name);
    if (known) return known;
    const created = { name, label: labels[name] ?? name.replace(/^(ids|value)\.?/, ''), length: 0, isNumeric: false };
    found.set(name, created);
    return created;
  }

  const attributes = new Set();
  let hasWholeValue = false; // whether some value, such as a bare number, has no fields
  for (const row of rows) {
    attributes.add(row.cells.get('attribute')?.text);
    hasWholeValue ||= row.cells.get('value')?.text.startsWith('{') === false;
    for (const [name, cell] of row.cells) {
      const own = column(name);
      own.length = Math.max(own.length, cell.text.length);
      own.isNumeric ||= cell.kind === 'number' && name !== 'value';
    }
  }

  const all = [...found.values()];
  const fields = all.filter(({ name }) => /^value./.test(name));
  const isMixed = attributes.size > 1;
  const showsFields = !isMixed && !hasWholeValue && fields.length > 0 && fields.length <= maxFieldColumns;
  return [
    ...all.filter(({ name }) => name.startsWith('ids.')),
    ...isMixed ? [column('attribute')] : [],
    ...showsFields ? fields : [column('value')],
    column('version'),
    column('age'),
  ];
}

/** @param {Iterable<Row>} rows */
export function inTopicOrder(rows) {
  return [...rows].sort((a, b) => compareKeys(a.order, b.order) || compareKeys(a.topic, b.topic));
}

/**
 * Sorts rows by a column. Equal rows keep their order, and rows without a value there come last.
 * @param {Row[]} rows
 * @param {string} sort a column's name, with - in front for descending order; '' keeps the order
 */
export function sortedBy(rows, sort) {
  if (!sort) return rows;
  const direction = sort.startsWith('-') ? -1 : 1;
  const name = sort.replace(/^-/, '');
  const keyed = [];
  const blank = [];
  for (const row of rows) {
    const cell = row.cells.get(name);
    if (!cell || cell.kind === 'null') {
      blank.push(row);
      continue;
    }
    cell.key ??= name === 'version' ? naturalKey(cell.text) : sortKey(cell.text); // 1.10 follows 1.9.
    keyed.push({ row, key: cell.key });
  }
  keyed.sort((a, b) => direction * compareKeys(a.key, b.key));
  return [...keyed.map(({ row }) => row), ...blank];
}
