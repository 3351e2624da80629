// The registry's objects, as the HTTP API gives them.

/**
 * @typedef {object} Type
 * @property {string} type the full name
 * @property {string} compatibility
 * @property {number} default_major
 * @property {Version[]} versions oldest first
 * @property {Major[]} majors lowest first
 */

/** @typedef {{major: number, status: string, read_by?: string[], waiting_for?: string[]}} Major */

/**
 * @typedef {object} Version
 * @property {string} version
 * @property {string} fingerprint
 * @property {string} compatibility
 * @property {string} status
 * @property {string} published_at
 */

/**
 * How many stored values a type has, in all and by the schema that wrote them.
 * @typedef {{values: number, fingerprints: {fingerprint: string, version: string, values: number}[]}} Usage
 */

/** @typedef {{path?: string, detail: string}} Warning */
/** @typedef {{id: string, majors: number[]}} Consumer */

/**
 * @typedef {object} Definition
 * @property {string} name
 * @property {string} pattern
 * @property {string} type
 * @property {string} [description]
 * @property {string} [producer] is empty if there are producers
 * @property {string[]} [producers]
 * @property {Consumer[]} [consumers]
 * @property {string[]} [rules]
 * @property {string} [ttl]
 * @property {string} [dedup_window]
 * @property {number} [history]
 * @property {string} [history_for]
 * @property {string} [deprecation_window]
 * @property {string} state
 * @property {string} [sunset_at]
 */

/**
 * @typedef {object} Subscription
 * @property {string} name
 * @property {string} pattern
 * @property {string} lease
 * @property {number} max_deliveries
 * @property {string} start
 * @property {boolean} [starting]
 * @property {number} backlog
 * @property {number} in_flight
 * @property {number} oldest_age_ms
 * @property {number} dead_letters
 */

/**
 * @typedef {object} Conversion
 * @property {number} from
 * @property {number} to
 * @property {Record<string, string>} [fields]
 * @property {string[]} [drops]
 * @property {boolean} [on_write]
 * @property {unknown[]} [examples]
 */

/**
 * A type on its way from one major to another.
 * @typedef {object} Upgrade
 * @property {Type} type
 * @property {Major} from
 * @property {Major} to
 * @property {number} valuesLeft how many stored values are still in the major from
 * @property {Conversion[]} conversions
 */

/** @param {Definition} definition */
export const producersOf = ({ producer, producers }) => producers ?? (producer ? [producer] : []);
