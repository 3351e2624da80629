// Applies a user's changes to a value that someone else has changed meanwhile.
import { isSame } from './paths.js';
import { fieldsOf } from './schema.js';
import { branchOf, inUnion } from './shape.js';

/** @import { Json, JsonObject } from '../shell/json.js' */
/** @import { Type } from './schema.js' */

/**
 * Returns theirs, with each part that differs between base and mine taken from mine. Records and maps are merged key
 * by key. An array is one part, because its items have no identity. undefined stands for a part that is absent.
 *
 *     base {a: 1, b: 1}   mine {a: 2, b: 1}   theirs {a: 3, b: 3}   result {a: 2, b: 3}
 *
 * @param {Type | undefined} type
 * @param {Json | undefined} base
 * @param {Json | undefined} mine
 * @param {Json | undefined} theirs
 * @returns {Json | undefined}
 */
export function merge(type, base, mine, theirs) {
  if (isSame(base, mine)) return theirs;
  if (type?.kind === 'union') {
    const [was, my, their] = [base, mine, theirs].map(value => branchOf(type, value ?? null));
    if (!my || my.branch !== was?.branch || my.branch !== their?.branch) return mine;
    const merged = merge(my.branch, was.value, my.value, their.value);
    return merged === undefined ? mine : inUnion(type, my.branch, merged);
  }
  if (!type || !(base instanceof Map && mine instanceof Map && theirs instanceof Map)) return mine;

  /** @type {JsonObject} */
  const result = new Map();
  for (const key of new Set([...theirs.keys(), ...mine.keys()])) {
    const partType = type.element ?? fieldsOf(type)?.find(field => field.name === key)?.type;
    const part = merge(partType, base.get(key), mine.get(key), theirs.get(key));
    if (part !== undefined) result.set(key, part);
  }
  return result;
}
