// Turns a topic's changes into series of numbers to plot.
import { ExactNumber } from '../shell/json.js';
import { majorOf } from '../shell/version.js';
import { leavesOf } from './paths.js';

/** @import { ApiObject } from '../shell/json.js' */

/**
 * @typedef {object} Point
 * @property {number} at when it was stored, in milliseconds since 1970
 * @property {number} y
 * @property {string} text the exact value
 * @property {boolean} followsGap whether the change before it had no such number, as a delete has none
 */

const maxSeries = 100;

/**
 * Returns a series for each number and boolean in the values, by its path. Values of another major than the newest
 * value's are left out, because their fields may mean something else.
 * @param {ApiObject[]} changes newest first
 */
export function seriesOf(changes) {
  const entries = changes.map(change => change.get('entry')).map(entry => entry?.has('value') ? entry : undefined);
  const major = majorOf(entries.find(Boolean)?.get('version') ?? '');
  /** @type {Map<string, Point[]>} */
  const series = new Map();
  /** @type {Map<string, number>} for each path, the position of the change that gave its latest point */
  const positions = new Map();

  for (const [position, entry] of entries.entries()) {
    if (!entry || majorOf(entry.get('version')) !== major) continue;
    const at = Date.parse(changes[position].get('stored_at'));
    for (const [path, leaf] of leavesOf(entry.get('value'))) {
      const y = leaf instanceof ExactNumber || typeof leaf === 'boolean' ? Number(leaf) : NaN;
      if (!Number.isFinite(y) || Number.isNaN(at)) continue;
      if (!series.has(path) && series.size < maxSeries) series.set(path, []);
      const newer = series.get(path)?.at(-1);
      if (newer) newer.followsGap = positions.get(path) !== position - 1;
      series.get(path)?.push({ at, y, text: String(leaf), followsGap: true });
      positions.set(path, position);
    }
  }
  for (const points of series.values()) points.reverse();
  return series;
}
