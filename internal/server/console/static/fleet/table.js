// The live table: a feed's rows in a grid, with their count, their order and a download.
import { badge, button, count, el, failure, fill, notice } from '../shell/dom.js';
import { update } from '../shell/update.js';
import { downloadCSV } from './csv.js';
import { Feed, maxRows } from './feed.js';
import { Grid } from './grid.js';
import { columnsOf, inTopicOrder, sortedBy } from './rows.js';

/** @import { Content } from '../shell/dom.js' */
/** @import { Visit } from '../shell/visit.js' */
/** @import { Selector } from './feed.js' */
/** @import { Column, Row } from './rows.js' */

/** Changes are drawn together, at most this often. */
const redrawMs = 200;

/**
 * @param {Visit} visit its parameter sort holds the order
 * @param {Selector} selector
 * @param {Content} whenEmpty
 */
export function liveTable(visit, selector, whenEmpty) {
  const feed = new Feed(visit, selector, redrawSoon);
  const grid = new Grid(changeOrder, visit.signal);
  /** @type {Column[]} */
  let columns = [];
  /** @type {Row[]} */
  let rows = [];
  let isRedrawDue = false;

  const total = el('strong', { id: 'total' }, 'Loading…');
  const status = el('span');
  const download = el('button', { type: 'button', class: 'end', onclick: () => downloadCSV(columns, rows) },
    el('span', { class: 'wide-only' }, 'Download '), 'CSV');
  const warning = el('div', { class: 'padded' });
  const nothing = el('div', { class: 'padded', hidden: true }, whenEmpty);
  const element = el('section', { class: 'card live-table' },
    el('div', { class: 'row padded' }, total, status, download), warning, nothing, grid.element);
  download.hidden = true;
  grid.element.hidden = true;

  /** @param {string} sort */
  function changeOrder(sort) {
    visit.setQuery({ sort });
    grid.element.scrollTop = 0;
    drawRows();
  }

  function redrawSoon() {
    if (isRedrawDue) return;
    isRedrawDue = true;
    setTimeout(redraw, rows.length === 0 ? 0 : redrawMs);
  }

  function redraw() {
    isRedrawDue = false;
    if (visit.signal.aborted) return;
    // A row that changed or moved would take the user's selection with it.
    const selection = getSelection();
    const isPaused = selection?.type === 'Range' && selection.containsNode(grid.element, true);
    update(status, statusBadge(feed, isPaused));
    update(warning, warningOf(feed));
    if (!isPaused) drawRows();
  }

  function drawRows() {
    if (!feed.rows) return;
    const sort = visit.query.sort ?? '';
    const byTopic = inTopicOrder(feed.rows.values());
    columns = columnsOf(byTopic);
    rows = sortedBy(byTopic, sort);
    update(total, `${count(rows.length)}${feed.isCutShort ? '+' : ''} ${rows.length === 1 ? 'value' : 'values'}`);
    nothing.hidden = rows.length > 0;
    download.hidden = rows.length === 0;
    grid.element.hidden = rows.length === 0;
    grid.show(columns, rows, sort);
  }

  document.addEventListener('selectionchange', redrawSoon, { signal: visit.signal });
  feed.run().catch(error => {
    fill(element, el('div', { class: 'padded' }, failure(error), button('Try again', visit.reload)));
  });
  return element;
}

/**
 * @param {Feed} feed
 * @param {boolean} isPaused
 */
function statusBadge({ state }, isPaused) {
  if (state === 'stale') return badge('stale', 'reconnecting');
  if (isPaused) {
    const reason = el('span', { class: 'wide-only' }, ' while text is selected');
    return el('span', { class: 'badge warning' }, 'paused', reason);
  }
  if (state === 'listing') return badge('live', 'refreshing');
  return state === 'watching' && badge('live');
}

/** @param {Feed} feed */
function warningOf({ state, rows, isCutShort }) {
  if (state === 'stale' && !rows) return notice('warning', 'The server is not answering. The console keeps trying.');
  return isCutShort && notice('warning',
    `The table, its order and its CSV cover only the first ${count(maxRows)} values. `,
    'Narrow the pattern or the filter.');
}
