// JSON for stored values. JSON.parse alone would round a long, and reorder the keys of a map.

/** @typedef {null | boolean | string | ExactNumber | Json[] | JsonObject} Json */
/** @typedef {Map<string, Json>} JsonObject */

/**
 * An object from parse whose members the HTTP API defines, such as an entry or a page of entries.
 * @typedef {Map<string, any>} ApiObject
 */

/** A number, kept as the text that it was written in. */
export class ExactNumber {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

// A token is a string, a bracket, or a bare word such as a number. Commas and colons are skipped.
const tokenPattern = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]]+/g;

/**
 * Like JSON.parse, but gives a Map for an object and an ExactNumber for a number.
 * @param {string} text
 * @returns {Json}
 */
export function parse(text) {
  JSON.parse(text); // This throws on invalid JSON, so the code below need not check anything.
  const tokens = text.match(tokenPattern) ?? [];
  let position = 0;

  /** @returns {Json} */
  function readValue() {
    const token = tokens[position++];
    if (token === '{') return readObject();
    if (token === '[') return readArray();
    return /^[-\d]/.test(token) ? new ExactNumber(token) : JSON.parse(token);
  }

  function readObject() {
    /** @type {JsonObject} */
    const object = new Map();
    while (tokens[position] !== '}') {
      const key = JSON.parse(tokens[position++]);
      object.set(key, readValue());
    }
    position++;
    return object;
  }

  function readArray() {
    /** @type {Json[]} */
    const array = [];
    while (tokens[position] !== ']') array.push(readValue());
    position++;
    return array;
  }

  return readValue();
}

/**
 * Like parse, for a text that the HTTP API promises to be an object.
 * @param {string} text
 */
export function parseObject(text) {
  return /** @type {ApiObject} */ (parse(text));
}

/**
 * Returns the first key that an object has twice, in quotes. parse would keep only the last of its values.
 * @param {string} text valid JSON
 */
export function repeatedKey(text) {
  /** @type {Set<string>[]} the keys so far of each object that is open */
  const objects = [];
  for (const [token, string, colon] of text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g)) {
    if (token === '{') objects.push(new Set());
    if (token === '}') objects.pop();
    if (!colon) continue;
    const key = JSON.parse(string);
    if (objects.at(-1)?.has(key)) return string;
    objects.at(-1)?.add(key);
  }
  return undefined;
}

const maxInlineLength = 60;
const maxBriefLength = 90;

/**
 * Writes what parse reads. A short object or array stays on one line, and a longer one is indented.
 * @param {Json} value
 * @param {string} [indent] the indentation of the line on which the value starts
 * @returns {string}
 */
export function format(value, indent = '') {
  const inner = indent + '  ';
  if (value instanceof ExactNumber) return value.text;
  if (value instanceof Map) {
    const members = [...value].map(([key, member]) => `${JSON.stringify(key)}: ${format(member, inner)}`);
    return enclose('{', members, '}', indent);
  }
  if (Array.isArray(value)) {
    const items = value.map(item => format(item, inner));
    return enclose('[', items, ']', indent);
  }
  return JSON.stringify(value);
}

/**
 * Puts formatted items between brackets: on one line if they fit, and otherwise one item a line.
 * @param {string} open
 * @param {string[]} items
 * @param {string} close
 * @param {string} indent
 */
function enclose(open, items, close, indent) {
  const line = items.join(', ');
  if (line.length < maxInlineLength && !line.includes('\n')) return open + line + close;
  const lines = items.map(item => `${indent}  ${item}`);
  return `${open}\n${lines.join(',\n')}\n${indent}${close}`;
}

/**
 * Formats a value on one line, and cuts the line short enough for a table's cell.
 * @param {Json} value
 */
export function brief(value) {
  const line = format(value).replace(/\n */g, ' ');
  return line.length > maxBriefLength ? line.slice(0, maxBriefLength) + '…' : line;
}
