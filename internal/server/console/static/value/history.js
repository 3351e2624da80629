// The card with a topic's history: it loads the changes, and shows them as a chart and a list.
import { getExact } from '../shell/api.js';
import { button, card, count, el, empty, failure, link, row } from '../shell/dom.js';
import { showError } from '../shell/messages.js';
import { may } from '../shell/session.js';
import { update } from '../shell/update.js';
import { changeList } from './changes.js';
import { lineChart } from './chart.js';
import { seriesOf } from './series.js';

/** @import { ApiObject } from '../shell/json.js' */
/** @import { Visit } from '../shell/visit.js' */

/** How many of the newest changes the user can ask for. */
const depths = [100, 1000, 10_000];
const maxPageLength = 1000;
const rowsAtATime = 10;
const reloadPauseMs = 1000;

/**
 * The address keeps the plotted field as "plot", and the number of changes as "last".
 * @param {Visit} visit
 * @param {Parameters<typeof changeList>[2]} restore
 * @param {() => boolean} isPaused whether live updates must wait
 */
export function historyCard(visit, restore, isPaused) {
  const chart = lineChart();
  const fieldMenu = el('select', { 'aria-label': 'Field to plot', onchange: choosePlot });
  const figure = el('div', { hidden: true }, row(fieldMenu, chart.readout), chart.element);
  const list = el('div', { class: 'changes' }, empty('Loading…'));
  const depthMenu = el('select', { class: 'end', 'aria-label': 'Changes to load', onchange: chooseDepth },
    depths.map(n => el('option', { value: n, selected: visit.query.last === String(n) }, `Last ${count(n)}`)));
  /** @type {ApiObject[]} */
  let changes = [];
  let listLength = rowsAtATime;
  let isOutdated = false;
  let restUntil = 0;

  function choosePlot() {
    visit.setQuery({ plot: fieldMenu.value });
    showChart();
  }

  function chooseDepth() {
    visit.setQuery({ last: depthMenu.value });
    load().catch(showError);
  }

  function showChart() {
    const series = seriesOf(changes);
    const paths = [...series].filter(([, points]) => points.length > 1).map(([path]) => path);
    figure.hidden = paths.length === 0;
    if (figure.hidden) return;
    const plotted = paths.find(path => path === visit.query.plot) ?? paths[0];
    update(fieldMenu, paths.map(path => el('option', { value: path, 'data-key': path }, path)));
    fieldMenu.value = plotted;
    chart.draw(plotted, series.get(plotted) ?? []);
  }

  function showList() {
    const definition = may('registry') ? link('definition', 'definitions') : 'definition';
    const showMore = () => {
      listLength += 5 * rowsAtATime;
      showList();
    };
    update(list,
      changes.length > 1 && changeList(changes, listLength, restore),
      changes.length > listLength && row(button('Show more', showMore), `${listLength} of ${count(changes.length)}`),
      changes.length < 2 && empty('No earlier value is kept. A topic keeps its history if its ', definition, ' asks.'));
    depthMenu.hidden = changes.length < depths[0];
  }

  async function load() {
    const depth = depthMenu.value;
    const began = Date.now();
    const loaded = await loadChanges(visit, Number(depth));
    restUntil = Date.now() + 4 * (Date.now() - began); // A long history is loaded less often.
    if (depth !== depthMenu.value) return;
    if (isPaused()) {
      isOutdated = true;
      return;
    }
    changes = loaded;
    showChart();
    showList();
  }

  async function reloadIfOutdated() {
    if (!isOutdated || isPaused() || Date.now() < restUntil) return;
    isOutdated = false;
    await load().catch(error => {
      isOutdated = true;
      throw error;
    });
  }

  depthMenu.hidden = true;
  load().catch(error => update(list, failure(error)));
  visit.every(reloadIfOutdated, reloadPauseMs);
  return {
    element: card(null, el('div', { class: 'row title-row' }, el('h2', null, 'History'), depthMenu), figure, list),
    /** Says that the topic has changed. */
    outdate() {
      isOutdated = true;
    },
  };
}

/**
 * Returns a topic's newest changes, newest first.
 * @param {Visit} visit
 * @param {number} depth
 */
async function loadChanges({ name: topic, signal }, depth) {
  /** @type {ApiObject[]} */
  const changes = [];
  let cursor = '';
  do {
    const limit = Math.min(depth - changes.length, maxPageLength);
    const page = await getExact(['history', topic], { limit, cursor }, signal);
    changes.push(...page.get('changes'));
    cursor = page.get('next');
  } while (cursor && changes.length < depth);
  return changes;
}
