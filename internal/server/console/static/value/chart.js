// A line chart of one series. The lines are SVG that stretches to fit, and the labels are HTML, which does not.
import { el, fill } from '../shell/dom.js';

/** @import { Point } from './series.js' */

const dayMs = 86_400_000;
const maxDots = 60;

/** Makes a chart, which shows the point nearest to the pointer, or the one that the arrow keys lead to. */
export function lineChart() {
  const drawing = svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' });
  const marker = el('div', { class: 'marker' });
  const readout = el('span', { class: 'readout end' });
  const yLabels = el('div', { class: 'y-labels' });
  const xLabels = el('div', { class: 'x-labels' });
  const plot = el('div', { class: 'plot', role: 'slider', tabindex: 0, 'aria-valuemin': 0 }, drawing, marker);
  /** @type {(Point & {left: number, top: number})[]} left and top are percentages of the plot */
  let placed = [];
  /** @type {number | null} the time of the point that the user has chosen; otherwise the newest is marked */
  let chosenAt = null;
  let markedIndex = 0;

  /** @param {number} index */
  function mark(index) {
    markedIndex = Math.max(0, Math.min(index, placed.length - 1));
    const { left, top, text, at } = placed[markedIndex];
    const when = `${timeLabel(at, true)} UTC`;
    marker.style.left = `${left}%`;
    marker.style.top = `${top}%`;
    fill(readout, el('b', null, text), ` at ${when}`);
    plot.ariaValueNow = String(markedIndex);
    plot.ariaValueText = `${text} at ${when}`;
  }

  /** @param {number | null} index null gives up the choice */
  function choose(index) {
    mark(index ?? Infinity);
    chosenAt = index === null ? null : placed[markedIndex].at;
  }

  /** @param {PointerEvent} event */
  function chooseNearest(event) {
    const box = plot.getBoundingClientRect();
    const distances = placed.map(({ left }) => Math.abs(box.left + box.width * left / 100 - event.clientX));
    choose(distances.indexOf(Math.min(...distances)));
  }

  plot.addEventListener('pointerdown', chooseNearest);
  plot.addEventListener('pointermove', chooseNearest);
  plot.addEventListener('mouseleave', () => choose(null));
  plot.addEventListener('blur', () => choose(null));
  plot.addEventListener('keydown', event => {
    const index = { ArrowLeft: markedIndex - 1, ArrowRight: markedIndex + 1, Home: 0, End: Infinity }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    choose(index);
  });

  return {
    element: el('div', { class: 'chart' }, yLabels, plot, xLabels),
    readout,

    /**
     * @param {string} name
     * @param {Point[]} points at least one, oldest first
     */
    draw(name, points) {
      const ticks = ticksFor(points.map(point => point.y));
      const [high, low] = [ticks[0], ticks[ticks.length - 1]];
      const [start, end] = [points[0].at, points[points.length - 1].at];
      const topOf = (/** @type {number} */ y) => 100 - percent(y, low, high);
      placed = points.map(point => ({ ...point, left: percent(point.at, start, end), top: topOf(point.y) }));

      const dotted = placed.filter(point => point.followsGap || placed.length <= maxDots);
      fill(drawing,
        path('gridlines', ticks.map(tick => `M0 ${topOf(tick)}H100`)),
        path('line', placed.map(point => `${point.followsGap ? 'M' : 'L'}${point.left} ${point.top}`)),
        path('dots', dotted.map(point => `M${point.left} ${point.top}h0`)));
      fill(yLabels, ticks.map(tick => el('span', null, numberLabel(tick))));
      fill(xLabels, [start, (start + end) / 2, end].map(at => el('span', null, timeLabel(at, end - start > dayMs))));
      plot.ariaLabel = `Chart of ${name}`;
      plot.ariaValueMax = String(placed.length - 1);
      mark(chosenAt === null ? Infinity : placed.findLastIndex(point => point.at === chosenAt));
    },
  };
}

/**
 * Returns round numbers at even distances that enclose the values, highest first.
 * @param {number[]} values
 */
function ticksFor(values) {
  const [min, max] = [Math.min(...values), Math.max(...values)];
  // A step that is too small for the size of the numbers would vanish when it is added.
  const roughStep = Math.max(max / 4 - min / 4, Math.abs(max) / 1e12) || 1;
  const wantedStep = min === max ? Math.abs(max) / 10 || 1 : roughStep;
  const magnitude = 10 ** Math.floor(Math.log10(wantedStep));
  const step = magnitude * ([1, 2, 5].find(factor => factor * magnitude >= wantedStep) ?? 10);
  const margin = min === max ? 1 : 0;
  const [lowest, highest] = [Math.floor(min / step) - margin, Math.ceil(max / step) + margin];
  const ticks = Array.from({ length: highest - lowest + 1 }, (_, i) => (highest - i) * step);
  return ticks.length > 1 && ticks.every(Number.isFinite) ? ticks : [max, min];
}

/**
 * Returns how far a value is on the way from low to high. The halves keep the largest doubles from overflowing.
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
const percent = (value, low, high) => high / 2 === low / 2 ? 50 : (value / 2 - low / 2) / (high / 2 - low / 2) * 100;

/** @param {number} n */
const numberLabel = n => String(Number(n.toPrecision(14)));

/**
 * @param {number} at
 * @param {boolean} withDate
 */
function timeLabel(at, withDate) {
  const [date, time] = new Date(at).toISOString().split(/[T.]/);
  return withDate ? `${date} ${time}` : time;
}

/**
 * @param {string} className
 * @param {string[]} commands
 */
const path = (className, commands) => svg('path', { class: className, d: commands.join('') });

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function svg(tag, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
