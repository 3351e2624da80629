// The inputs of the registry's forms.
import { button, el, verbatim } from '../shell/dom.js';

/** @import { Content } from '../shell/dom.js' */

/**
 * A list whose rows can be edited, added and removed. Each cell is a text area, so that it keeps any line breaks.
 * Removing a row fires an input event, as typing does.
 * @param {object} options
 * @param {string} options.id
 * @param {string} options.title
 * @param {string} options.noun what one row is, such as "rule"
 * @param {Record<string, string>} options.columns an example for each column's name
 * @param {string[][]} options.rows
 * @param {Content} options.hint
 * @param {(cells: string[]) => Content} [options.noteOf] gives a remark for one of the first rows
 */
export function listInput({ id, title, noun, columns, rows, hint, noteOf }) {
  /** @param {string[]} cells */
  function listRow(cells) {
    const inputs = Object.entries(columns).map(([name, placeholder], i) =>
      el('textarea', { rows: 1, 'aria-label': name, placeholder, ...verbatim }, cells[i]));
    const remove = () => {
      item.remove();
      add.focus();
      list.dispatchEvent(new Event('input', { bubbles: true }));
    };
    const note = noteOf?.(cells);
    const item = el('div', { class: 'list-row' },
      inputs,
      el('button', { type: 'button', class: 'quiet', 'aria-label': `Remove this ${noun}`, onclick: remove }, '×'),
      note && el('small', null, note));
    return item;
  }

  const list = el('div', null, rows.map(listRow));
  const add = button(`Add a ${noun}`, () => list.appendChild(listRow([])).querySelector('textarea')?.focus());
  const element = el('fieldset', { id, class: 'list-input' },
    el('legend', null, title), el('small', null, hint), list, add);

  /** Returns the cells of the rows that are not blank. */
  function read() {
    return [...list.children]
      .map(item => [...item.querySelectorAll('textarea')].map(input => input.value.trim()))
      .filter(cells => cells.some(Boolean));
  }
  return { element, read };
}

/**
 * Throws if two rows of a list start with the same name, because only one of them would be saved.
 * @param {string[][]} rows
 * @param {string} noun
 */
export function refuseRepeats(rows, noun) {
  const names = rows.map(([name]) => name);
  const repeated = names.find((name, i) => names.indexOf(name) !== i);
  if (repeated !== undefined) throw new Error(`The ${noun} "${repeated}" comes twice.`);
}
