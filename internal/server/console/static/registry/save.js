// Saves a form without undoing what someone else has changed since it was opened.
// A PUT replaces a whole object, so the object is read again, and only the settings that the user changed go into it.
import { confirmAction } from '../shell/actions.js';
import { get, problemOf } from '../shell/api.js';
import { code, el, facts } from '../shell/dom.js';

/**
 * An object's settings by name. A setting that is not set is undefined.
 * @typedef {Record<string, unknown>} Settings
 */

/**
 * Returns the settings of after that differ from those of before.
 * @param {Settings} before
 * @param {Settings} after
 * @returns {Settings}
 */
export function changesBetween(before, after) {
  const names = Object.keys({ ...before, ...after });
  return Object.fromEntries(names.filter(name => !isSame(before[name], after[name])).map(name => [name, after[name]]));
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * Gets an object as it is now, for the user's changes to go into. If someone else has changed one of the same
 * settings, it asks first, and returns null if the user cancels.
 * @template T
 * @param {string[]} path
 * @param {T} opened the object as it was when the form was opened
 * @param {(object: T) => Settings} settingsOf
 * @param {Settings} changes
 * @returns {Promise<T | null>}
 */
export async function latestToChange(path, opened, settingsOf, changes) {
  const latest = await get(path);
  const theirs = changesBetween(settingsOf(opened), settingsOf(latest));
  const clashes = Object.keys(changes).filter(name => name in theirs && !isSame(theirs[name], changes[name]));
  if (clashes.length === 0) return latest;

  const shown = (/** @type {unknown} */ value) => code(JSON.stringify(value) ?? 'not set');
  const details = clashes.map(name => [
    el('h3', null, name),
    facts([['Theirs', shown(theirs[name])], ['Yours', shown(changes[name])]]),
  ]);
  if (!await confirmAction('Someone else has changed this too. Replace their change?', 'Replace', details)) return null;
  return latestToChange(path, latest, settingsOf, changes); // It may have changed again while the dialog was open.
}

/**
 * Throws if an object exists, so that creating another with its name does not replace it.
 * @param {string[]} path ends with the name
 * @param {string} noun
 */
export async function refuseTakenName(path, noun) {
  try {
    await get(path);
  } catch (error) {
    if (problemOf(error)?.status === 404) return;
    throw error;
  }
  throw new Error(`A ${noun} called ${path.at(-1)} exists already. Edit that one, or take another name.`);
}
