// Finds a schema by its fingerprint, however that is written, and shows it.
import { get, getExact, problemOf } from '../shell/api.js';
import { card, code, el, facts, heading, link } from '../shell/dom.js';
import { format } from '../shell/json.js';
import { may } from '../shell/session.js';

/** @import { ApiObject } from '../shell/json.js' */
/** @import { Visit } from '../shell/visit.js' */

/**
 * Returns the hashes, as the API takes them, that a text may stand for. Digits alone may be hex or decimal.
 * @param {string} text
 */
function hashesIn(text) {
  const hashes = [];
  // A CRC-64 (perhaps without its leading zeros), an MD5 or a SHA-256.
  const hex = text.match(/^(?:0x)?([\da-f]{12,16}|[\da-f]{32}|[\da-f]{64})L?$/i);
  if (hex) hashes.push(hex[1].toLowerCase());
  // Java prints a CRC-64 as a signed long.
  const decimal = text.match(/^(-?\d{14,20})L?$/i);
  if (decimal) {
    const number = BigInt(decimal[1]);
    const unsigned = BigInt.asUintN(64, number);
    const fits = number === unsigned || number === BigInt.asIntN(64, number);
    if (fits) hashes.push(unsigned.toString(16).padStart(16, '0'));
  }
  return hashes;
}

/**
 * Looks a text up as a fingerprint. The result is empty if the text looks like none.
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {Promise<{schema?: ApiObject, miss?: Error}>} miss is the server's word on an unknown fingerprint
 */
export async function findSchema(text, signal) {
  let miss;
  for (const hash of hashesIn(text)) {
    try {
      return { schema: await getExact(['schemas', hash], {}, signal) };
    } catch (error) {
      if (problemOf(error)?.code !== 'schema_not_found') throw error;
      miss = /** @type {Error} */ (error);
    }
  }
  return { miss };
}

/** @param {Visit} visit */
export async function fingerprintPage({ name, signal }) {
  const { schema, miss } = await findSchema(name, signal);
  if (!schema) throw miss ?? new Error(`${name} is not a fingerprint.`);
  const type = schema.get('type');
  const fingerprint = schema.get('fingerprint');
  return [
    heading(`${type} ${schema.get('version')}`),
    may('registry') && await sharedFingerprintCard(type, fingerprint, signal),
    card(null, facts([
      ['Type', may('registry') ? link(type, 'types', type) : type],
      ['Fingerprint', code(fingerprint)],
      ['In Java', code(`${BigInt.asIntN(64, BigInt(`0x${fingerprint}`))}L`)],
      ['SHA-256', code(schema.get('sha256'))],
      ['Values', may('read') && link('List those that it wrote', 'values', '', { fingerprint })],
    ])),
    card('Schema', el('pre', null, format(schema.get('schema')))),
  ];
}

/**
 * Explains why several minors have one fingerprint, if they do.
 * @param {string} type
 * @param {string} fingerprint
 * @param {AbortSignal} signal
 */
async function sharedFingerprintCard(type, fingerprint, signal) {
  /** @type {{versions: {version: string, fingerprint: string}[]}} */
  const { versions } = await get(['types', type], {}, signal);
  const sharing = versions.filter(version => version.fingerprint === fingerprint).map(({ version }) => version);
  if (sharing.length < 2) return null;
  const [from, to] = [sharing[0], sharing[sharing.length - 1]];
  return card(`Versions ${new Intl.ListFormat('en').format(sharing)} share this fingerprint`,
    el('p', null,
      'A fingerprint leaves out docs, defaults, aliases and logical types, and these versions differ in nothing else. ',
      `They write the same bytes. This page shows the earliest, ${from}. `,
      link(`Compare ${from} with ${to}`, 'types', type, { from, to }), '.'));
}
