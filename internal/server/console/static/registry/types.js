// Types: their versions, usage and consumers, and what a change would break.
import { get, getExact, problemOf, request, url } from '../shell/api.js';
import {
  badge, card, code, count, el, failure, faint, fill, heading, href, link, notice, row, submitting, table, time,
} from '../shell/dom.js';
import { format } from '../shell/json.js';

/** @import { Visit } from '../shell/visit.js' */

/**
 * @typedef {object} Type
 * @property {string} type the full name
 * @property {string} compatibility
 * @property {number} default_major
 * @property {Version[]} versions oldest first
 * @property {{major: number, status: string, read_by?: string[], waiting_for?: string[]}[]} majors
 */

/**
 * @typedef {object} Version
 * @property {string} version
 * @property {string} fingerprint
 * @property {string} compatibility
 * @property {string} status
 * @property {string} published_at
 */

/**
 * How many stored values a type has, in all and by the schema that wrote them.
 * @typedef {{values: number, fingerprints: {fingerprint: string, version: string, values: number}[]}} Usage
 */

/** @typedef {{path?: string, what: string, from?: string, to?: string}} Difference */
/** @typedef {{from: string, to: string, differences: Difference[]}} Diff */

/**
 * What registering a schema would do.
 * @typedef {object} Registration
 * @property {string} type
 * @property {string} version
 * @property {string} compatibility
 * @property {string[]} [waiting_for]
 * @property {{path: string, detail: string}[]} [warnings]
 */

/**
 * Shows the type that the visit names, or else lists them all.
 * @param {Visit} visit
 */
export async function typesPage(visit) {
  if (visit.name) return typePage(visit);
  /** @type {{types: Type[]}} */
  const { types } = await get(['types']);
  const rows = types.map(({ type, versions, compatibility, majors }) => [
    link(type, 'types', type),
    versions.map(({ version }) => version).join(', '),
    compatibility,
    row(majors.map(({ major, status }) => badge(status, `v${major} ${status}`))),
  ]);
  const whenEmpty = el('p', null,
    'No schema is registered yet. ', code('statestored schema add FILE'), ' registers one.');
  return [
    heading('Types'),
    card(null, rows.length ? table(['Type', 'Versions', 'Policy', 'Majors'], rows) : whenEmpty),
  ];
}

/**
 * Gets a schema as indented text. It is read exactly, because a field's default may be a long.
 * @param {string[]} path
 */
async function schemaText(path) {
  const answer = await getExact(path);
  return format(answer.get('schema'));
}

/**
 * Shows one type. The query's from and to choose the versions to compare, which are the last two by default.
 * @param {Visit} visit
 */
async function typePage({ name, query }) {
  /** @type {[Type, Usage]} */
  const [type, usage] = await Promise.all([get(['types', name]), get(['types', name, 'usage'])]);
  const versions = type.versions.map(({ version }) => version);
  const to = query.to ?? versions[versions.length - 1];
  const from = query.from ?? versions.at(-2) ?? to;
  /** @type {[Diff, string]} */
  const [diff, text] = await Promise.all([
    get(['types', name, 'diff'], { from, to }),
    schemaText(['types', name, 'versions', to]),
  ]);
  return [
    heading(type.type, faint(`${type.compatibility} compatibility · default major ${type.default_major}`)),
    el('div', { class: 'columns' }, usageCard(usage), consumersCard(type)),
    versionsCard(type),
    differencesCard(type.type, versions, diff),
    dryRunCard(text),
  ];
}

/**
 * A bar chart of the stored values by version.
 * @param {Usage} usage
 */
function usageCard(usage) {
  const longestBar = Math.max(1, ...usage.fingerprints.map(({ values }) => values));
  const rows = usage.fingerprints.map(({ fingerprint, version, values }) => {
    const bar = el('div', { class: 'bar' });
    bar.style.width = `${100 * values / longestBar}%`; // The security policy forbids a style attribute.
    return el('tr', null,
      el('th', { scope: 'row' }, version),
      el('td', { class: 'track' }, bar),
      el('td', null, link(count(values), 'values', '', { fingerprint })));
  });
  return card(`Stored values: ${count(usage.values)}`, el('table', null, el('tbody', null, rows)));
}

/** @param {Type} type */
function consumersCard({ majors }) {
  const rows = majors.map(({ major, status, read_by, waiting_for }) => [
    row(`v${major}`, badge(status)),
    read_by?.join(', ') ?? faint('nobody listed'),
    row(waiting_for?.map(consumer => badge('pending', consumer))),
  ]);
  return card('Consumers', table(['Major', 'Read by', 'Waiting for'], rows));
}

/** @param {Type} type */
function versionsCard({ versions }) {
  const rows = versions.map(({ version, fingerprint, compatibility, status, published_at }) => [
    version,
    link(code(fingerprint), 'fingerprint', fingerprint),
    compatibility,
    badge(status),
    time(published_at),
  ]);
  return card('Versions', table(['Version', 'Fingerprint', 'Compatibility', 'Status', 'Published'], rows));
}

/**
 * The differences between two versions, with menus to choose others.
 * @param {string} typeName
 * @param {string[]} versions
 * @param {Diff} diff
 */
function differencesCard(typeName, versions, diff) {
  /**
   * @param {'from' | 'to'} side
   * @param {string} label
   */
  function versionMenu(side, label) {
    const options = versions.map(version => el('option', { selected: version === diff[side] }, version));
    const menu = el('select', { id: side }, options);
    menu.addEventListener('change', () => {
      location.hash = href('types', typeName, { from: diff.from, to: diff.to, [side]: menu.value });
    });
    return el('label', null, `${label} `, menu);
  }

  const rows = diff.differences.map(differenceRow);
  const whenEmpty = el('p', { class: 'faint' }, 'There are none.');
  return card('Differences',
    row(versionMenu('from', 'From'), versionMenu('to', 'to')),
    rows.length ? table(['Field', 'Change', diff.from, diff.to], rows) : whenEmpty);
}

/** @param {Difference} difference */
function differenceRow({ path, what, from, to }) {
  let change = 'changed';
  if (!from) change = 'added';
  else if (!to) change = 'removed';
  return [path ? code(path) : faint('the type'), [badge(change), ` ${what}`], code(from), code(to)];
}

/**
 * A form that asks the server what registering a schema would do.
 * @param {string} text the schema to start from
 */
function dryRunCard(text) {
  const input = el('textarea', { id: 'candidate', rows: 14, spellcheck: 'false', 'aria-label': 'Schema' }, text);
  const verdict = el('div');

  async function check() {
    try {
      const response = await request(url(['schemas'], { dry_run: true }), { method: 'POST', body: input.value });
      fill(verdict, await acceptance(response));
    } catch (error) {
      fill(verdict, refusal(error));
    }
  }

  const form = el('form', { onsubmit: submitting(check) },
    input,
    row(el('button', { class: 'primary' }, 'Check'), faint('Nothing is stored.')));
  return card('Try a change', form, verdict);
}

/**
 * Describes a dry run that succeeded.
 * @param {Response} response
 */
async function acceptance(response) {
  /** @type {Registration} */
  const { type, version, compatibility, waiting_for, warnings } = await response.json();
  const isNew = response.status === 201;
  return [
    notice('good',
      isNew ? `It would be ${type} ${version} (${compatibility}).` : `It is known, as ${type} ${version}.`,
      waiting_for && ` It takes no writes until it is acknowledged by ${waiting_for.join(', ')}.`),
    warnings && table(['Field', 'Warning'], warnings.map(({ path, detail }) => [code(path), detail])),
  ];
}

/**
 * Describes a dry run that failed.
 * @param {unknown} error
 */
function refusal(error) {
  const rows = problemOf(error)?.problems?.map(({ path, against, reason, fix }) => [code(path), against, reason, fix]);
  return [failure(error), rows && table(['Field', 'Against', 'Why', 'Fix'], rows)];
}
