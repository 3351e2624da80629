// The list of a topic's changes, with what each one changed.
import { actionButton } from '../shell/actions.js';
import { badge, code, el, faint, table, time } from '../shell/dom.js';
import { brief, format } from '../shell/json.js';
import { isSame, leavesOf } from './paths.js';

/** @import { ApiObject, Json } from '../shell/json.js' */

const maxDifferences = 4;
const maxOldLength = 20;

/**
 * @param {ApiObject[]} changes newest first
 * @param {number} length how many of them to list
 * @param {((entry: ApiObject) => unknown) | null} restore null if the user may not write
 */
export function changeList(changes, length, restore) {
  const listed = changes.slice(0, length);
  const rows = listed.map((change, i) => {
    const entry = change.get('entry');
    const isRestorable = restore && i > 0 && entry?.has('value');
    return [
      time(change.get('stored_at')),
      summary(change, changes[i + 1]?.get('entry')),
      change.get('actor'),
      entry?.get('version'),
      isRestorable && actionButton('Restore…', () => restore(entry)),
    ];
  });
  const keys = listed.map(change => String(change.get('revision')));
  return table(['Stored', 'Change', 'By', 'Version', 'Action'], rows, keys);
}

/**
 * @param {ApiObject} change
 * @param {ApiObject | undefined} before the entry that it replaced, if that is known
 */
function summary(change, before) {
  const kind = change.get('kind');
  if (kind === 'delete') return badge('removed', change.get('reason'));
  if (kind === 'unreadable') return [badge('error', 'unreadable'), ' ', change.get('problem')?.get('detail')];
  const entry = change.get('entry');
  if (!entry.has('value')) return code(brief(entry.get('data_ref')));

  const value = entry.get('value');
  return el('details', null,
    el('summary', null, before?.has('value') ? differences(before.get('value'), value) : code(brief(value))),
    el('pre', { class: 'block' }, format(value)),
    el('small', null, `Revision ${change.get('revision')}`));
}

/**
 * @param {Json} before
 * @param {Json} after
 */
function differences(before, after) {
  const [was, is] = [leavesOf(before), leavesOf(after)];
  const paths = [...new Set([...is.keys(), ...was.keys()])].filter(path => !isSame(was.get(path), is.get(path)));
  if (paths.length === 0) return faint('the same value');

  const listed = paths.slice(0, maxDifferences).map(path => difference(path, was.get(path), is.get(path)));
  return [listed, paths.length > maxDifferences && faint(`and ${paths.length - maxDifferences} more`)];
}

/**
 * Shows a part's new value, after its old value if that is short.
 * @param {string} path
 * @param {Json | undefined} before undefined if the part was absent
 * @param {Json | undefined} after
 */
function difference(path, before, after) {
  const [was, is] = [before, after].map(leaf => leaf === undefined ? 'none' : brief(leaf));
  const origin = was.length <= maxOldLength ? `${was} → ` : '→ ';
  return el('span', { class: 'difference' }, path, ' ', faint(code(origin)), code(is));
}
