// The value that a new topic, item or branch starts with: each field's default, or else something blank.
import { ExactNumber } from '../shell/json.js';
import { fieldsOf } from './schema.js';
import { inUnion, jsonKindsOf } from './shape.js';

/** @import { Json } from '../shell/json.js' */
/** @import { Field, Type } from './schema.js' */

/**
 * @param {Type} type
 * @param {Type[]} [enclosing] the records that are being made, which a union avoids so that the value ends
 * @returns {Json}
 */
export function template(type, enclosing = []) {
  const fields = fieldsOf(type);
  if (fields) return new Map(fields.map(field => [field.name, fieldTemplate(field, [...enclosing, type])]));
  if (type.logical) return logicalTemplate(type.logical);
  switch (type.kind) {
    case 'union': {
      const branch = type.branches.find(branch => branch.kind === 'null') ??
        type.branches.find(branch => !enclosing.includes(branch));
      return branch ? inUnion(type, branch, template(branch, enclosing)) : null;
    }
    case 'null': return null;
    case 'boolean': return false;
    case 'enum': return type.symbols[0];
    case 'array': return [];
    case 'map': return new Map();
    case 'fixed': return btoa('\0'.repeat(type.size ?? 0));
    case 'string': case 'bytes': return '';
    default: return new ExactNumber('0');
  }
}

/**
 * @param {Field} field
 * @param {Type[]} [enclosing]
 */
export function fieldTemplate(field, enclosing) {
  return field.default === undefined ? template(field.type, enclosing) : fromDefault(field.type, field.default);
}

/** @param {string} logical */
function logicalTemplate(logical) {
  const [date, time] = new Date().toISOString().split(/[T.]/);
  if (logical === 'date') return date;
  if (logical.startsWith('time-')) return time;
  if (logical.startsWith('timestamp-')) return `${date}T${time}Z`;
  if (logical.startsWith('local-')) return `${date}T${time}`;
  return logical === 'uuid' ? '00000000-0000-0000-0000-000000000000' : new ExactNumber('0');
}

/**
 * Converts a default from Avro's JSON encoding. A date or a time stays its underlying number, which the server accepts.
 * @param {Type} type
 * @param {Json} value
 * @returns {Json}
 */
function fromDefault(type, value) {
  const { element } = type;
  if (type.kind === 'union') {
    const branch = type.branches.find(branch => canBeDefault(branch, value)) ?? type.branches[0];
    return inUnion(type, branch, fromDefault(branch, value));
  }
  if (element && Array.isArray(value)) return value.map(item => fromDefault(element, item));
  if (element && value instanceof Map) return new Map([...value].map(([key, v]) => [key, fromDefault(element, v)]));
  if (value instanceof Map) {
    return new Map(type.fields.map(field => {
      const given = value.get(field.name);
      return [field.name, given === undefined ? fieldTemplate(field) : fromDefault(field.type, given)];
    }));
  }
  return type.kind === 'bytes' || type.kind === 'fixed' ? fromBytes(type, String(value)) : value;
}

/**
 * @param {Type} branch
 * @param {Json} value
 */
function canBeDefault(branch, value) {
  const [kind] = jsonKindsOf({ ...branch, logical: undefined });
  if (value === null) return kind === 'null';
  if (value instanceof ExactNumber) return kind === 'number';
  if (branch.kind === 'enum') return branch.symbols.some(symbol => symbol === value);
  return kind === (Array.isArray(value) ? 'array' : typeof value);
}

/**
 * @param {Type} type
 * @param {string} text has a character for each byte
 * @returns {Json}
 */
function fromBytes(type, text) {
  const bytes = Uint8Array.from(text, character => character.charCodeAt(0));
  const hex = [...bytes].map(byte => byte.toString(16).padStart(2, '0')).join('');
  switch (type.logical) {
    case 'uuid':
      return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
    case 'decimal':
      return decimal(BigInt.asIntN(8 * bytes.length, BigInt(`0x0${hex}`)), type.scale ?? 0);
    case 'duration': {
      const part = (/** @type {number} */ i) => new DataView(bytes.buffer).getUint32(4 * i, true);
      return new Map(fieldsOf(type)?.map((field, i) => [field.name, new ExactNumber(String(part(i)))]));
    }
    case 'big-decimal':
      return ''; // The form asks for the number, rather than show a wrong one.
    default:
      return btoa(text);
  }
}

/**
 * @param {bigint} unscaled
 * @param {number} scale
 */
function decimal(unscaled, scale) {
  const sign = unscaled < 0n ? '-' : '';
  const digits = String(unscaled).replace('-', '').padStart(scale + 1, '0');
  return new ExactNumber(sign + (scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits));
}
