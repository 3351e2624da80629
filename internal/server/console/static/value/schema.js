// Reads an Avro schema into types whose names are resolved. The server has checked the schema already.

/** @import { ApiObject, Json } from '../shell/json.js' */

/**
 * @typedef {object} Type
 * @property {string} kind a primitive's name, or record, enum, fixed, array, map or union
 * @property {string} [name] the full name of a record, an enum or a fixed
 * @property {string} [doc]
 * @property {string} [logical] the logical type, if it is known and valid
 * @property {Field[]} fields of a record
 * @property {string[]} symbols of an enum
 * @property {Type[]} branches of a union
 * @property {Type} [element] an array's items, or a map's values
 * @property {number} [size] of a fixed, in bytes
 * @property {number} [precision] of a decimal
 * @property {number} [scale] of a decimal
 */

/** @typedef {{name: string, type: Type, doc?: string, default?: Json}} Field its default is in Avro's JSON encoding */

/** The kinds of type that each logical type can annotate. */
const underlyingKinds = new Map([
  ['decimal', ['bytes', 'fixed']],
  ['big-decimal', ['bytes']],
  ['uuid', ['string', 'fixed']],
  ['duration', ['fixed']],
  ['date', ['int']],
  ['time-millis', ['int']],
  ['time-micros', ['long']],
  ['timestamp-millis', ['long']],
  ['timestamp-micros', ['long']],
  ['timestamp-nanos', ['long']],
  ['local-timestamp-millis', ['long']],
  ['local-timestamp-micros', ['long']],
  ['local-timestamp-nanos', ['long']],
]);

/**
 * @param {string} kind
 * @returns {Type}
 */
const plainType = kind => ({ kind, fields: [], symbols: [], branches: [] });

/**
 * @param {Json} schema a self-contained schema
 * @returns {Type}
 */
export function readSchema(schema) {
  /** @type {Map<string, Type>} */
  const named = new Map();

  /**
   * @param {Json} json
   * @param {string} namespace of the enclosing record
   * @returns {Type}
   */
  function readType(json, namespace) {
    if (typeof json === 'string') return named.get(fullName(json, namespace)) ?? named.get(json) ?? plainType(json);
    if (Array.isArray(json)) return { ...plainType('union'), branches: json.map(one => readType(one, namespace)) };

    const object = /** @type {ApiObject} */ (json);
    const kind = object.get('type') === 'error' ? 'record' : object.get('type');
    if (['record', 'enum', 'fixed'].includes(kind)) return readNamed(kind, object, namespace);
    if (kind === 'array') return { ...plainType(kind), element: readType(object.get('items'), namespace) };
    if (kind === 'map') return { ...plainType(kind), element: readType(object.get('values'), namespace) };
    const type = readType(kind, namespace);
    return type.name ? type : Object.assign(type, logicalTypeOf(type, object));
  }

  /**
   * @param {string} kind
   * @param {ApiObject} object
   * @param {string} enclosingNamespace
   */
  function readNamed(kind, object, enclosingNamespace) {
    const name = fullName(object.get('name'), object.get('namespace') ?? enclosingNamespace);
    /** @type {Type} */
    const type = { ...plainType(kind), name, doc: docOf(object) };
    named.set(name, type); // before its fields, which may refer to it
    if (kind === 'enum') type.symbols = object.get('symbols');
    if (kind === 'fixed') type.size = Number(object.get('size'));
    if (kind === 'record') {
      const namespace = name.split('.').slice(0, -1).join('.');
      type.fields = object.get('fields').map((/** @type {ApiObject} */ field) => ({
        name: field.get('name'),
        type: readType(field.get('type'), namespace),
        doc: docOf(field),
        default: field.get('default'),
      }));
    }
    return Object.assign(type, logicalTypeOf(type, object));
  }

  return readType(schema, '');
}

/**
 * @param {string} name
 * @param {string} namespace
 */
const fullName = (name, namespace) => name.includes('.') || !namespace ? name : `${namespace}.${name}`;

/** @param {ApiObject} object */
const docOf = object => typeof object.get('doc') === 'string' ? object.get('doc') : undefined;

/**
 * Returns the properties that a logical type adds. One that is unknown or invalid adds none.
 * @param {Type} type
 * @param {ApiObject} object the type's definition
 * @returns {Partial<Type>}
 */
function logicalTypeOf(type, object) {
  const logical = object.get('logicalType');
  if (!underlyingKinds.get(logical)?.includes(type.kind)) return {};
  if (logical === 'duration' && type.size !== 12) return {};
  if (logical === 'uuid' && type.kind === 'fixed' && type.size !== 16) return {};
  if (logical !== 'decimal') return { logical };

  const precision = Number(object.get('precision'));
  const scale = Number(object.get('scale') ?? 0);
  const maxPrecision = type.size === undefined ? Infinity : Math.log10(2) * (8 * type.size - 1);
  const isValid = precision > 0 && precision <= maxPrecision && scale >= 0 && scale <= precision;
  return isValid ? { logical, precision, scale } : {};
}

/** A duration is written in JSON like this record. */
const durationRecord = {
  ...plainType('record'),
  fields: ['months', 'days', 'milliseconds'].map(name => ({ name, type: plainType('long') })),
};

/**
 * Returns the fields of a type that is written as an object with fixed keys, or undefined for any other type.
 * @param {Type} type
 * @returns {Field[] | undefined}
 */
export function fieldsOf(type) {
  if (type.logical === 'duration') return durationRecord.fields;
  return type.kind === 'record' ? type.fields : undefined;
}

/**
 * Names a type for people, such as "array of string" or "null or date".
 * @param {Type} type
 * @returns {string}
 */
export function describe(type) {
  if (type.logical === 'decimal') return `decimal(${type.precision}, ${type.scale})`;
  if (type.element) return `${type.kind} of ${describe(type.element)}`;
  if (type.kind === 'union') return type.branches.map(describe).join(' or ');
  return type.logical ?? type.name?.split('.').at(-1) ?? type.kind;
}
