// The differences between two versions of a type.
import { get } from '../shell/api.js';
import { badge, card, code, el, empty, faint, row, table } from '../shell/dom.js';
import { menu } from './parts.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Type } from './model.js' */

/** @typedef {{path?: string, what: string, from?: string, to?: string}} Difference */

/**
 * Compares the versions that the query's from and to name, which are the last two by default.
 * @param {Visit} visit
 * @param {Type} type
 */
export async function differencesCard(visit, type) {
  const versions = type.versions.map(({ version }) => version);
  if (versions.length < 2) return null;
  const { from = versions.at(-2), to = versions.at(-1) } = visit.query;
  /** @type {{from: string, to: string, differences: Difference[]}} */
  const diff = await get(['types', type.type, 'diff'], { from, to }, visit.signal);

  /**
   * @param {'from' | 'to'} side
   * @param {string} label
   */
  function versionMenu(side, label) {
    return menu(side, label, versions, diff[side], version => {
      visit.setQuery({ [side]: version });
      visit.refresh();
    });
  }

  const rows = diff.differences.map(differenceRow);
  const listing = el('div', { class: 'differences' }, table(['Field', 'Change', diff.from, diff.to], rows));
  return card('Differences',
    row(versionMenu('from', 'From'), versionMenu('to', 'To')),
    rows.length > 0 ? listing : empty('There are none.'));
}

/** @param {Difference} difference */
function differenceRow({ path, what, from, to }) {
  let change = 'changed';
  if (!from) change = 'added';
  else if (!to) change = 'removed';
  return [path ? code(path) : faint('the type'), [badge(change), ` ${what}`], from && code(from), to && code(to)];
}
