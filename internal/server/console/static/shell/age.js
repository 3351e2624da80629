// Durations, and the age of a moment.
import { el } from './dom.js';

const units = [
  { unit: 'd', ms: 86_400_000 },
  { unit: 'h', ms: 3_600_000 },
  { unit: 'min', ms: 60_000 },
];

/**
 * Writes a duration in the largest unit of which it has at least two, such as "90 min".
 * @param {number} durationMs
 */
export function formatDuration(durationMs) {
  const { unit, ms } = units.find(({ ms }) => durationMs >= 2 * ms) ?? { unit: 's', ms: 1000 };
  return `${Math.max(0, Math.floor(durationMs / ms))} ${unit}`;
}

/** @param {string} moment */
const ageText = moment => `${formatDuration(Date.now() - Date.parse(moment))} ago`;

/**
 * Shows how long ago an RFC 3339 time was, such as "5 s ago". It keeps itself current.
 * @param {string} moment
 */
export const age = moment => el('time', { class: 'age', datetime: moment, title: moment }, ageText(moment));

setInterval(() => {
  for (const time of document.querySelectorAll('time.age')) {
    const text = ageText(time.getAttribute('datetime') ?? '');
    const isSelected = getSelection()?.containsNode(time, true);
    if (time.firstChild && time.textContent !== text && !isSelected) time.firstChild.nodeValue = text;
  }
}, 1000);
