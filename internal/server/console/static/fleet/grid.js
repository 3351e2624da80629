// A table that has elements only for the rows in view, so that its size does not slow it down.
import { age } from '../shell/age.js';
import { el, faint, href } from '../shell/dom.js';
import { update } from '../shell/update.js';

/** @import { Column, Row } from './rows.js' */

const rowHeight = 34; // pixels, as in fleet.css
/** Rows drawn beyond each edge, so that Tab finds the next link and a quick scroll shows no gap. */
const spareRows = 12;
const maxCellLength = 300;
const maxColumnLength = 64;
const ageLength = '100 min ago'.length;

export class Grid {
  /** @type {Column[]} */
  #columns = [];
  /** @type {Row[]} */
  #rows = [];
  /** @type {Map<string, number>} the widest that each column has been; columns never shrink, so they do not jitter */
  #lengths = new Map();
  /** @type {Map<string, {row: Row, changed: Set<string>}>} each drawn row, and what its last write changed */
  #drawn = new Map();

  #head = el('tr', { 'aria-rowindex': 1 });
  #body = el('tbody');
  #table = el('table', null, el('thead', null, this.#head), this.#body);
  /** Is as high as all rows together. Its padding takes the place of the rows above the drawn ones. */
  #canvas = el('div', null, this.#table);
  element = el('div', { class: 'grid', role: 'group', 'aria-label': 'Values', tabindex: 0 }, this.#canvas);
  #onSort;

  /**
   * @param {(sort: string) => void} onSort is called with the order that the user has chosen
   * @param {AbortSignal} signal
   */
  constructor(onSort, signal) {
    this.#onSort = onSort;
    this.element.addEventListener('scroll', () => this.#drawRows());
    addEventListener('resize', () => this.#drawRows(), { signal });
  }

  /**
   * @param {Column[]} columns
   * @param {Row[]} rows
   * @param {string} sort
   */
  show(columns, rows, sort) {
    this.#columns = columns;
    this.#rows = rows;
    this.#table.ariaRowCount = String(rows.length + 1);
    this.#canvas.style.height = `${(rows.length + 1) * rowHeight}px`;
    update(this.#head, columns.map(column => this.#header(column, sort)));
    this.#drawRows();
  }

  /**
   * @param {Column} column
   * @param {string} sort
   */
  #header({ name, label, length, isNumeric }, sort) {
    const direction = { [name]: 'ascending', [`-${name}`]: 'descending' }[sort];
    const onclick = () => this.#onSort(sort === name ? `-${name}` : name);
    const header = el('th', { scope: 'col', 'data-key': name, 'aria-sort': direction, class: isNumeric && 'number' },
      el('button', { type: 'button', onclick }, label || '""'));

    const wanted = name === 'age' ? ageLength : Math.min(length, maxColumnLength);
    this.#lengths.set(name, Math.max(wanted, label.length + 1, this.#lengths.get(name) ?? 0));
    header.style.setProperty('--length', String(this.#lengths.get(name)));
    return header;
  }

  #drawRows() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / rowHeight) - spareRows);
    const visible = this.#rows.slice(first, first + Math.ceil(innerHeight / rowHeight) + 2 * spareRows);
    this.#drawn = new Map(visible.map(row => [row.topic, { row, changed: this.#changedColumns(row) }]));
    this.#canvas.style.paddingTop = `${first * rowHeight}px`;
    update(this.#body, visible.map((row, i) => {
      const cells = this.#columns.map(column => this.#cell(row, column));
      return el('tr', { 'data-key': row.topic, 'aria-rowindex': first + i + 2 }, cells);
    }));
  }

  /** @param {Row} row */
  #changedColumns(row) {
    const before = this.#drawn.get(row.topic);
    if (!before || before.row === row) return before?.changed ?? new Set();
    const changed = [...row.cells].filter(([name, cell]) => cell.text !== before.row.cells.get(name)?.text);
    return new Set(changed.map(([name]) => name));
  }

  /**
   * @param {Row} row
   * @param {Column} column
   */
  #cell(row, { name, isNumeric }) {
    const cell = row.cells.get(name);
    if (name === 'version' && row.note) return el('td', { title: row.note }, faint(row.note));
    if (!cell) return el('td');
    if (name === 'age') return el('td', { class: 'faint' }, age(cell.text));

    const text = cell.text.length > maxCellLength ? `${cell.text.slice(0, maxCellLength)}…` : cell.text;
    const linked = this.#columns.some(column => column.name === 'attribute') ? 'attribute' : row.lastID;
    if (name === linked) {
      return el('td', null, el('a', { href: href('values', row.topic), title: row.topic }, text));
    }
    // A new key makes a new element, which starts the highlight again.
    const hasChanged = this.#drawn.get(row.topic)?.changed.has(name);
    return el('td', {
      'data-key': hasChanged && row.revision,
      class: [isNumeric && 'number', hasChanged && 'fresh', cell.kind === 'null' && 'faint'].filter(Boolean).join(' '),
      title: text.length > maxColumnLength && text,
    }, text);
  }
}
