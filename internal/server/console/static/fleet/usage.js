// The overview's list of types, with their stored values by version.
import { get } from '../shell/api.js';
import { card, count, el, faint, href, link, table } from '../shell/dom.js';

/**
 * A type together with its usage.
 * @typedef {object} UsedType
 * @property {string} type
 * @property {{type: string, major: number, status: string, status_changed_at: string, waiting_for?: string[]}[]} majors
 * @property {number} values
 * @property {{fingerprint: string, version: string, values: number}[]} fingerprints
 */

/** A browser has six connections to a server, and a request that waits for one uses up its time limit. */
const parallelRequests = 4;
const shownTypes = 15;
const seriesColours = 4; // as in base.css

/**
 * Returns all types, those with the most values first.
 * @param {AbortSignal} signal
 */
export async function loadTypes(signal) {
  /** @type {{types: UsedType[]}} */
  const { types } = await get(['types'], {}, signal);
  const waiting = types.values();
  async function addUsage() {
    for (const type of waiting) Object.assign(type, await get(['types', type.type, 'usage'], {}, signal));
  }
  await Promise.all(Array.from({ length: parallelRequests }, addUsage));
  return types.sort((a, b) => b.values - a.values);
}

/** @param {UsedType[]} types as loadTypes returns them */
export function typesCard(types) {
  const rest = types.slice(shownTypes);
  return card('Values by type and version',
    usageTable(types.slice(0, shownTypes)),
    rest.length > 0 && el('details', null, el('summary', null, `${count(rest.length)} more`), usageTable(rest)));
}

/** @param {UsedType[]} types */
function usageTable(types) {
  const rows = types.map(type => [
    link(type.type, 'types', type.type),
    link(count(type.values), 'values', '', { type: type.type }),
    type.values > 0 ? versionBar(type) : faint('none stored'),
  ]);
  return el('div', { class: 'usage' }, table(['Type', 'Values', 'Versions'], rows, types.map(({ type }) => type)));
}

/**
 * A bar with each version's share of a type's values, and a legend that links to those values.
 * @param {UsedType} type
 */
function versionBar({ fingerprints }) {
  const bar = el('div', { class: 'shares' });
  const legend = el('div', { class: 'legend' });
  for (const [i, { fingerprint, version, values }] of fingerprints.entries()) {
    if (values === 0) continue;
    const colour = `var(--series-${i % seriesColours + 1})`;
    const share = el('span');
    const key = el('a', { href: href('values', '', { fingerprint }) }, `${version} `, faint(`× ${count(values)}`));
    share.style.flexGrow = String(values);
    share.style.setProperty('--colour', colour);
    key.style.setProperty('--colour', colour);
    bar.append(share);
    legend.append(key);
  }
  return el('div', { class: 'by-version' }, bar, legend);
}
