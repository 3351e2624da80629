// The order in which people expect ids and values: 1, 2, 10.

/**
 * Returns a text that sorts as people sort the original: whatever the case, and with digits read as numbers.
 * Each run of digits gets its length in front, so "a10" becomes "a00210", and follows "a2", which becomes "a0012".
 * @param {string} text
 */
export function naturalKey(text) {
  return text.toLowerCase().replace(/0*(\d+)/g, (_, digits) => String(digits.length).padStart(3, '0') + digits);
}

/** @typedef {bigint | number | string} SortKey */

/**
 * Returns the key of a cell's text. A long keeps all of its digits.
 * @param {string} text
 * @returns {SortKey}
 */
export function sortKey(text) {
  if (/^-?\d{16,}$/.test(text)) return BigInt(text);
  return /^-?(\d+(\.\d+)?(e[+-]?\d+)?|Infinity)$/.test(text) ? Number(text) : naturalKey(text);
}

/**
 * Compares two keys. Numbers come before texts.
 * @param {SortKey} a
 * @param {SortKey} b
 */
export function compareKeys(a, b) {
  const isText = typeof a === 'string';
  if (isText !== (typeof b === 'string')) return isText ? 1 : -1;
  if (a < b) return -1;
  return a > b ? 1 : 0;
}
