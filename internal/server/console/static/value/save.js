// Stores an edited value. Each write names the revision that it replaces, so none undoes a change unseen.
import { getExact, problemOf, send } from '../shell/api.js';
import { format } from '../shell/json.js';
import { majorOf } from '../shell/version.js';
import { merge } from './merge.js';

/** @import { ApiObject, Json, JsonObject } from '../shell/json.js' */
/** @import { Writer } from './writer.js' */

/**
 * @typedef {object} Edit
 * @property {string} topic
 * @property {ApiObject | null} base the entry that the user began with, or null if the topic had no value
 * @property {ApiObject | null} [metadata] the entry whose metadata the value keeps; base by default
 * @property {Writer} [writer] the schema of value; the server chooses if there is none
 * @property {Json} value
 * @property {string} producer is empty for the user's own identity
 */

/** The parts of an envelope that an edit keeps, as a patch does. It keeps the time of expiry too. */
const keptMetadata = ['attributes', 'correlation_id', 'session_id', 'ttl_ms'];

const maxAttempts = 20;

/** @param {unknown} error */
export const isConflict = error => problemOf(error)?.code === 'revision_mismatch';

/**
 * Stores the value, if the topic still holds the base.
 * @param {Edit} edit
 * @param {string} [fingerprint]
 */
export async function save(edit, fingerprint = edit.writer?.fingerprint) {
  const { topic, base, metadata = base, value, producer } = edit;
  /** @type {JsonObject} */
  const entry = new Map([...metadata ?? []].filter(([name]) => keptMetadata.includes(name)));
  entry.set('value', value);
  if (fingerprint) entry.set('fingerprint', fingerprint);
  if (producer) entry.set('producer', new Map([['id', producer], ['kind', 'user']]));
  /** @type {Record<string, string>} */
  const headers = base ? { 'If-Match': `"${base.get('revision')}"` } : { 'If-None-Match': '*' };
  const query = { format: 'entry', keep_expiry: base !== null };
  await send('PUT', ['state', topic], { query, headers, body: format(entry) });
}

/**
 * Applies the user's changes to whatever the topic holds now, and stores the result.
 * @param {Edit} edit
 */
export async function saveOverLatest(edit) {
  for (let attempt = 0; attempt < maxAttempts; attempt++) {
    try {
      return await saveOver(await latestEntry(edit.topic), edit);
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
  }
  throw new Error(`Not saved: someone else wrote first, ${maxAttempts} times in a row.`);
}

/**
 * @param {ApiObject | null} latest
 * @param {Edit} edit
 */
function saveOver(latest, edit) {
  const { base, writer } = edit;
  if (!latest) return save({ ...edit, base: null, metadata: base });
  if (!base?.has('value') || !writer) return save({ ...edit, base: latest });
  if (!latest.has('value')) throw new Error('Not saved: the value is now kept elsewhere, so its fields are unknown.');

  // The base has another major than the edit if the user restores an earlier value.
  const otherMajor = [latest, base].find(entry => majorOf(entry.get('version')) !== majorOf(writer.version));
  if (otherMajor) {
    throw new Error(`Not saved: edits in version ${writer.version} cannot be merged with version ` +
      `${otherMajor.get('version')}, whose fields may mean something else. Cancel, and edit it again.`);
  }
  const value = merge(writer.type, base.get('value'), edit.value, latest.get('value')) ?? null;
  return save({ ...edit, base: latest, value }, latest.get('fingerprint'));
}

/** @param {string} topic */
function latestEntry(topic) {
  return getExact(['state', topic], { format: 'entry' }).catch(error => {
    if (problemOf(error)?.code !== 'topic_not_found') throw error;
    return null;
  });
}
