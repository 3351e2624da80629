// Finds out how a topic may be written: in which schema, and by which producers.
import { get, getExact, problemOf } from '../shell/api.js';
import { may } from '../shell/session.js';
import { readSchema } from './schema.js';

/** @typedef {{fingerprint: string, name: string, version: string, type: import('./schema.js').Type}} Writer */

/** @typedef {{type: string, fingerprint?: string, producer: string, producers?: string[]}} Resolution */

/**
 * @param {string} fingerprint
 * @param {AbortSignal} signal
 * @returns {Promise<Writer>}
 */
export async function writerOf(fingerprint, signal) {
  const answer = await getExact(['schemas', fingerprint], {}, signal);
  const type = readSchema(answer.get('schema'));
  return { fingerprint, name: answer.get('type'), version: answer.get('version'), type };
}

/**
 * Returns what a topic's definition says about it, or undefined if it has none or the user may not know.
 * @param {string} topic
 * @param {AbortSignal} signal
 * @returns {Promise<Resolution | undefined>}
 */
export async function resolve(topic, signal) {
  if (!may('registry')) return undefined;
  return get(['resolve', topic], {}, signal).catch(error => {
    if (problemOf(error)?.status !== 404) throw error;
  });
}

/**
 * Returns the fingerprint for a new value: that of the newest minor of the default major of the topic's type.
 * It returns undefined if the user may not read the registry, and throws if there is no such type.
 * @param {string} topic
 * @param {Resolution | undefined} resolution
 * @param {AbortSignal} signal
 * @returns {Promise<string | undefined>}
 */
export async function defaultFingerprint(topic, resolution, signal) {
  if (!may('registry')) return undefined;
  const { type, default_major } = await get(['types', resolution?.type ?? topic.split('.').at(-1) ?? ''], {}, signal);
  const { fingerprint } = await get(['types', type, 'versions', String(default_major)], {}, signal);
  return fingerprint;
}
