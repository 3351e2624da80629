// Paths to the parts of a value, written as in the server's errors: rooms[1].load, labels["tier"].
import { format } from '../shell/json.js';

/** @import { Json } from '../shell/json.js' */

/**
 * @param {string} path
 * @param {string} name
 */
export const fieldPath = (path, name) => path ? `${path}.${name}` : name;

/**
 * @param {string} path
 * @param {string | number} key a map's key, or an array's index
 */
export const elementPath = (path, key) => `${path}[${JSON.stringify(key)}]`;

/**
 * Names a path for people. The path of the whole value is empty.
 * @param {string} path
 */
export const nameOf = path => path || 'value';

/**
 * Returns the parts of a value that hold no others, by their paths. It knows no schema, so a key that could be a
 * field's name is written as one.
 * @param {Json} value
 * @param {string} [path]
 * @param {Map<string, Json>} [leaves]
 */
export function leavesOf(value, path = '', leaves = new Map()) {
  if (value instanceof Map && value.size > 0) {
    for (const [key, member] of value) {
      leavesOf(member, /^[a-z_]\w*$/i.test(key) ? fieldPath(path, key) : elementPath(path, key), leaves);
    }
  } else if (Array.isArray(value) && value.length > 0) {
    for (const [index, item] of value.entries()) leavesOf(item, elementPath(path, index), leaves);
  } else {
    leaves.set(nameOf(path), value);
  }
  return leaves;
}

/**
 * @param {Json | undefined} a undefined for a part that is absent
 * @param {Json | undefined} b
 */
export const isSame = (a, b) => a === undefined || b === undefined ? a === b : format(a) === format(b);
