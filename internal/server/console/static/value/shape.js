// How JSON maps to a type: whether a form can show a value, and which branch of a union it is. See docs/json.md.
import { brief, ExactNumber } from '../shell/json.js';
import { elementPath, fieldPath, nameOf } from './paths.js';
import { describe, fieldsOf } from './schema.js';

/** @import { Json } from '../shell/json.js' */
/** @import { Type } from './schema.js' */

/** @param {Json} value */
function jsonKindOf(value) {
  if (value === null) return 'null';
  if (value instanceof ExactNumber) return 'number';
  return Array.isArray(value) ? 'array' : typeof value;
}

/**
 * Returns the kind of JSON that a type's values usually have, and then the kind of its exceptions, such as "NaN".
 * @param {Type} type any but a union
 */
export function jsonKindsOf(type) {
  if (type.logical?.endsWith('decimal')) return ['number', 'object'];
  if (type.logical === 'duration' || type.kind === 'record' || type.kind === 'map') return ['object'];
  if (type.logical && type.logical !== 'uuid') return ['string', 'number'];
  if (type.kind === 'float' || type.kind === 'double') return ['number', 'string'];
  if (type.kind === 'int' || type.kind === 'long') return ['number'];
  return ['null', 'boolean', 'array'].includes(type.kind) ? [type.kind] : ['string'];
}

/**
 * Returns why the form of a type cannot show all of a value, or undefined if it can. Missing fields do no harm.
 * @param {Type} type
 * @param {Json} value
 * @param {string} [path]
 * @returns {string | undefined}
 */
export function misfit(type, value, path = '') {
  const wrongType = () => `${nameOf(path)}: expected ${describe(type)}, found ${brief(value)}`;
  if (type.kind === 'union') {
    const chosen = branchOf(type, value);
    return chosen ? misfit(chosen.branch, chosen.value, path) : wrongType();
  }
  if (type.kind === 'enum') return type.symbols.some(symbol => symbol === value) ? undefined : wrongType();

  const kinds = jsonKindsOf(type);
  const isTextForNumber = kinds[0] === 'number' && typeof value === 'string'; // Its input shows it, and objects to it.
  if (!isTextForNumber && !kinds.includes(jsonKindOf(value))) return wrongType();
  if (!(value instanceof Map || Array.isArray(value))) return undefined;

  for (const [key, part] of value.entries()) {
    const partType = type.element ?? fieldsOf(type)?.find(field => field.name === key)?.type;
    if (!partType) return `${nameOf(path)}: ${describe(type)} has no field ${JSON.stringify(key)}`;
    const reason = misfit(partType, part, type.element ? elementPath(path, key) : fieldPath(path, String(key)));
    if (reason) return reason;
  }
  return undefined;
}

/** @param {Type} branch */
const tagOf = branch => branch.name ?? branch.kind;

/** @param {string[]} kinds */
const hasRepeats = kinds => new Set(kinds).size < kinds.length;

/**
 * Reports whether each value of a union but null is written as {"branch": value}.
 * @param {Type} union
 */
function isAlwaysTagged(union) {
  const kinds = union.branches.map(jsonKindsOf);
  const allKinds = kinds.flat();
  return hasRepeats(kinds.map(([usual]) => usual)) || (hasRepeats(allKinds) && allKinds.includes('object'));
}

/**
 * Returns the branch that a union's value belongs to, with the value without its tag.
 * @param {Type} union
 * @param {Json} value
 * @returns {{branch: Type, value: Json} | undefined}
 */
export function branchOf(union, value) {
  const kind = jsonKindOf(value);
  const usual = union.branches.find(branch => jsonKindsOf(branch)[0] === kind);
  if (usual && !isAlwaysTagged(union)) return { branch: usual, value };

  if (value instanceof Map && value.size === 1) {
    const [[tag, inner]] = value;
    const branch = union.branches.find(branch => tagOf(branch) === tag);
    if (branch) return { branch, value: inner };
  }
  const fitting = union.branches.filter(branch => !misfit(branch, value));
  return fitting.length === 1 ? { branch: fitting[0], value } : undefined;
}

/**
 * Writes a branch's value as a value of its union, with a tag if it could be taken for another branch.
 * @param {Type} union
 * @param {Type} branch
 * @param {Json} value
 * @returns {Json}
 */
export function inUnion(union, branch, value) {
  if (value === null) return null;
  const kind = jsonKindOf(value);
  const isUnusual = jsonKindsOf(branch)[0] !== kind;
  const hasRival = union.branches.some(other => other !== branch && jsonKindsOf(other).includes(kind));
  return isAlwaysTagged(union) || (isUnusual && hasRival) ? new Map([[tagOf(branch), value]]) : value;
}
