// Small pieces that several pages of the registry show.
import { problemOf } from '../shell/api.js';
import { code, count, el, failure, notice, table } from '../shell/dom.js';

/** @import { Content } from '../shell/dom.js' */
/** @import { Visit } from '../shell/visit.js' */
/** @import { Warning } from './model.js' */

/**
 * Writes a number with its noun, such as "1 value" or "1,200 values".
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number[]} majors */
export const majorList = majors => majors.map(major => `v${major}`).join(', ');

/**
 * A link that looks like a button, at the end of its row.
 * @param {string} text
 * @param {string} address
 */
export const buttonLink = (text, address) => el('a', { class: 'button primary end', href: address }, text);

/**
 * Links to the views of one page.
 * @param {string} label
 * @param {{text: string, address: string, isCurrent: boolean}[]} views
 */
export function tabs(label, views) {
  const links = views.map(({ text, address, isCurrent }) =>
    el('a', { id: `tab-${text.replaceAll(' ', '-')}`, href: address, 'aria-current': isCurrent && 'page' }, text));
  return el('nav', { class: 'view-tabs', 'aria-label': label }, links);
}

/**
 * A labelled menu.
 * @param {string} id
 * @param {string} label
 * @param {string[]} options
 * @param {string} chosen
 * @param {(option: string) => void} choose
 */
export function menu(id, label, options, chosen, choose) {
  const onchange = (/** @type {Event} */ event) => choose(/** @type {HTMLSelectElement} */ (event.target).value);
  const items = options.map(option => el('option', { 'data-key': option, selected: option === chosen }, option));
  return el('label', null, `${label} `, el('select', { id, onchange }, items));
}

/** @param {Warning[]} [warnings] */
export function warningNotices(warnings = []) {
  return warnings.map(({ path, detail }) => notice('warning', path && [code(path), ': '], detail));
}

/**
 * Shows why the server has refused a schema or a conversion.
 * @param {unknown} error
 * @returns {Content}
 */
export function refusal(error) {
  const problems = problemOf(error)?.problems;
  if (!problems) return el('div', { class: 'keep-lines' }, failure(error));
  const rows = problems.map(({ path, against, reason, fix }) => [code(path), against, reason, fix]);
  return [
    notice('error', 'This change is not compatible with the registered versions.'),
    table(['Field', 'Against', 'Why', 'Fix'], rows),
  ];
}

/** @type {Content} */
let outcome = null;

/**
 * Opens another page, which shows the outcome of an action. It does nothing if the user has moved on meanwhile.
 * @param {Visit} visit
 * @param {string} address
 * @param {Content} content
 */
export function goWithOutcome(visit, address, content) {
  if (visit.signal.aborted) return;
  outcome = content;
  location.hash = address;
}

/** Returns what goWithOutcome has left for this page, once. */
export function takeOutcome() {
  const content = outcome;
  outcome = null;
  return content;
}
