// The cards about a type's versions: their stored values, their majors and their fingerprints.
import { badge, card, code, count, el, faint, link, row, table, time } from '../shell/dom.js';

/** @import { Type, Usage } from './model.js' */

/**
 * Returns the names of the versions that have each fingerprint.
 * @param {Type} type
 */
function versionsByFingerprint({ versions }) {
  const groups = Map.groupBy(versions, ({ fingerprint }) => fingerprint);
  return new Map([...groups].map(([fingerprint, group]) => [fingerprint, group.map(({ version }) => version)]));
}

/**
 * A bar chart of the stored values by version.
 * @param {Type} type
 * @param {Usage} usage
 */
export function usageCard(type, usage) {
  const counts = new Map(usage.fingerprints.map(({ fingerprint, values }) => [fingerprint, values]));
  const rows = [...versionsByFingerprint(type)].map(([fingerprint, versions]) => {
    const values = counts.get(fingerprint) ?? 0;
    const name = versions.join(' or ');
    return el('tr', { 'data-key': fingerprint },
      el('th', { scope: 'row' }, name),
      el('td', null, el('progress', { value: values, max: usage.values || 1, 'aria-label': `Share of ${name}` })),
      el('td', null, link(count(values), 'values', '', { fingerprint })));
  });
  return card(`Stored values: ${count(usage.values)}`, el('table', { class: 'version-bars' }, el('tbody', null, rows)));
}

/** @param {Type} type */
export function majorsCard({ majors, default_major }) {
  const rows = majors.map(({ major, status, read_by, waiting_for }) => [
    row(`v${major}`, badge(status), major === default_major && badge('default')),
    read_by?.join(', ') ?? faint('nobody listed'),
    waiting_for?.join(', '),
  ]);
  return card('Majors', table(['Major', 'Read by', 'Waiting for'], rows));
}

/** @param {Type} type */
export function versionsCard(type) {
  const rows = type.versions.map(({ version, fingerprint, compatibility, status, published_at }) => [
    link(version, 'types', type.type, { view: 'change', start: version }),
    link(code(fingerprint), 'fingerprint', fingerprint),
    compatibility,
    badge(status),
    time(published_at),
  ]);
  const shared = [...versionsByFingerprint(type).values()].filter(versions => versions.length > 1);
  return card('Versions',
    table(['Version', 'Fingerprint', 'Compatibility', 'Status', 'Published'], rows),
    shared.map(versions => el('p', { class: 'faint' },
      `${new Intl.ListFormat('en').format(versions)} share a fingerprint. They differ only in what a fingerprint `,
      'leaves out, such as docs, defaults and aliases. Their values have the same bytes, and are counted together.')));
}
