// Saves a table as a CSV file for a spreadsheet.
import { el } from '../shell/dom.js';

/** @import { Column, Row } from './rows.js' */

/**
 * Writes a text as one field. If a spreadsheet would take the text for a formula, an apostrophe goes in front.
 * @param {string} text
 */
function textField(text) {
  const safe = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/.test(text) ? `'${text}` : text;
  // Some spreadsheets also split a line at semicolons and tabs.
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/**
 * A row without a value says why in place of its version, as in the table. Its fields would otherwise pass for nulls.
 * @param {Row} row
 * @param {string} column
 */
function cellField(row, column) {
  if (column === 'version' && row.note) return row.note;
  const cell = row.cells.get(column);
  if (!cell || cell.kind === 'null') return '';
  return cell.kind === 'number' ? cell.text : textField(cell.text);
}

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 */
export function downloadCSV(columns, rows) {
  const header = ['topic', ...columns.map(({ name }) => name === 'age' ? 'stored_at' : name)].map(textField);
  const records = rows.map(row => [textField(row.topic), ...columns.map(({ name }) => cellField(row, name))]);
  const lines = [header, ...records].map(fields => `${fields.join(',')}\r\n`);
  const byteOrderMark = '\uFEFF'; // Without it, Excel does not read the file as UTF-8.
  const address = URL.createObjectURL(new Blob([byteOrderMark, ...lines], { type: 'text/csv' }));
  el('a', { href: address, download: 'values.csv' }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
