// The page with the live table, and the form that selects its values.
import { get } from '../shell/api.js';
import { code, el, empty, field, heading, href, link, submitting, textInput } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { update } from '../shell/update.js';
import { liveTable } from './table.js';
import { welcome } from './welcome.js';

/** @import { Visit } from '../shell/visit.js' */

/** @param {Visit} visit */
export function valuesPage(visit) {
  const { find, match, under, type, fingerprint, where } = visit.query;
  if (find) { // A bookmark from an earlier release may have this parameter.
    location.replace(href('search', '', { q: find }));
    return null;
  }
  const isFiltered = Boolean(match || under || type || fingerprint || where);
  const writer = fingerprint && el('span', { class: 'faint' },
    'written with ', link(code(fingerprint), 'fingerprint', fingerprint));
  return [
    heading('Values', writer, isFiltered && el('a', { class: 'end', href: href('values') }, 'Show all')),
    selectorForm(visit),
    liveTable(visit, { match, under, type, fingerprint, where }, isFiltered ? noMatches() : welcome()),
  ];
}

/** @param {Visit} visit */
function selectorForm(visit) {
  const { match, under, type, where } = visit.query;
  const pattern = textInput('pattern', match ?? under, { placeholder: 'e.g. Site.*.Sensor', class: 'mono' });
  const filter = textInput('where', where, { placeholder: 'e.g. value.percent < 20', class: 'mono' });
  const typeMenu = el('select', { id: 'type', onchange: apply }, typeOptions([], type));
  if (may('registry')) keepTypesCurrent(visit, typeMenu);

  function apply() {
    const address = href('values', '', {
      ...selectorOf(pattern.value.trim()),
      type: typeMenu.value,
      fingerprint: visit.query.fingerprint,
      where: filter.value.trim(),
      sort: visit.query.sort,
    });
    if (address === location.hash) visit.reload();
    else location.hash = address;
  }

  return el('form', { class: 'selector', onsubmit: submitting(apply) },
    field('Pattern or place', pattern),
    (may('registry') || Boolean(type)) && field('Type', typeMenu),
    field('Where', filter),
    el('button', { id: 'apply', class: 'primary' }, 'Apply'));
}

/**
 * Decides whether a text is a pattern, or a place to list everything under. A pattern ends in > or in an attribute.
 * Site.1.Sensor could be either. Without a wildcard it is taken as a place, because a table of one topic is of no use.
 * @param {string} text
 */
export function selectorOf(text) {
  const segments = text.split('.').length;
  const endsInAttribute = segments >= 3 && segments % 2 === 1;
  return text.includes('>') || (endsInAttribute && text.includes('*')) ? { match: text } : { under: text };
}

/**
 * @param {string[]} names
 * @param {string | undefined} chosen is offered even if it is not among the names, as a short name is not
 */
function typeOptions(names, chosen) {
  const options = [...new Set([...names, ...chosen ? [chosen] : []])].map(name =>
    el('option', { 'data-key': name, selected: name === chosen }, name));
  return [el('option', { value: '' }, 'Any'), options];
}

/**
 * @param {Visit} visit
 * @param {HTMLSelectElement} menu
 */
function keepTypesCurrent(visit, menu) {
  async function load() {
    /** @type {{types: {type: string}[]}} */
    const { types } = await get(['types'], {}, visit.signal);
    update(menu, typeOptions(types.map(({ type }) => type), visit.query.type));
  }
  visit.every(load, 15_000);
  visit.attempt(load);
}

function noMatches() {
  return empty('No value matches. In a pattern, ', code('*'), ' stands for one segment and a final ', code('>'),
    ' for the rest.');
}
