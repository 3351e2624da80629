// The search box in the header, and the page of its results.
import { get, problemOf } from '../shell/api.js';
import { card, code, empty, facts, heading, href, link, notice, row, submitting } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { findSchema } from './fingerprint.js';
import { escapeID } from './ids.js';
import { liveTable } from './table.js';
import { selectorOf } from './values.js';

/** @import { Visit } from '../shell/visit.js' */

const searchInput = /** @type {HTMLInputElement} */ (document.querySelector('#search input'));

searchInput.form?.addEventListener('submit', submitting(() => {
  location.hash = href('search', '', { q: searchInput.value.trim() });
  document.querySelector('main')?.focus({ preventScroll: true });
}));

addEventListener('keydown', event => {
  const isTyping = event.target instanceof Element && event.target.matches('input, textarea, select');
  if (event.key === '/' && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    searchInput.focus();
    searchInput.select();
  }
});

/**
 * Goes straight to a pattern's table, a schema or a stored value. Any other text is looked for in names and topics.
 * @param {Visit} visit
 */
export async function searchPage(visit) {
  const { signal } = visit;
  const text = (visit.query.q ?? '').trim().replace(/^(["'`])(.*)\1,?$/, '$2').normalize('NFC');
  if (!text || /[*>]/.test(text)) return redirect(href('values', '', selectorOf(text)));

  const { schema, miss } = await findSchema(text, signal);
  if (schema) return redirect(href('fingerprint', schema.get('fingerprint')));
  const topicState = may('read') && await stateOfTopic(text, signal);
  if (topicState === 'stored') return redirect(href('values', text));

  const noTopics = empty('No topic contains this text.',
    topicState === 'empty' && [' You can ', link(['open ', code(text)], 'values', text), ' to give it a value.']);
  return [
    heading('Search', code(text)),
    miss && notice('warning', miss.message),
    may('registry') && await namesCard(text, signal),
    may('read') && liveTable(visit, { where: topicContains(text) }, noTopics),
  ];
}

/** @param {string} address */
function redirect(address) {
  location.replace(address);
  return null;
}

/**
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {Promise<'stored' | 'empty' | null>} null if the text is not a topic that the user may read
 */
async function stateOfTopic(text, signal) {
  const segments = text.split('.').length;
  if (segments < 3 || segments % 2 === 0) return null;
  try {
    const { count } = await get(['count'], { match: text }, signal);
    return count > 0 ? 'stored' : 'empty';
  } catch (error) {
    const status = problemOf(error)?.status;
    if (status === 400 || status === 403) return null;
    throw error;
  }
}

/**
 * Returns a `where` for the topics that contain a text, in any case, as it stands or escaped as an id.
 * @param {string} text
 */
function topicContains(text) {
  const spellings = [...new Set([text, escapeID(text)])];
  const literals = spellings.map(spelling => spelling.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return `topic.matches(${JSON.stringify(`(?i)${literals.join('|')}`)})`;
}

/**
 * Lists the types, definitions and subscriptions whose names contain a text.
 * @param {string} text
 * @param {AbortSignal} signal
 */
async function namesCard(text, signal) {
  /** @type {[{types: {type: string}[]}, {topics: {name: string}[]}, {subscriptions: {name: string}[]}]} */
  const [{ types }, { topics }, { subscriptions }] = await Promise.all([
    get(['types'], {}, signal),
    get(['topics'], {}, signal),
    get(['subscriptions'], {}, signal),
  ]);

  /**
   * @param {string} section
   * @param {string[]} names
   */
  function links(section, names) {
    const found = names.filter(name => name.toLowerCase().includes(text.toLowerCase()));
    return found.length > 0 && row(found.map(name => link(name, section, name)));
  }

  const listing = facts([
    ['Types', links('types', types.map(({ type }) => type))],
    ['Definitions', links('definitions', topics.map(({ name }) => name))],
    ['Subscriptions', links('subscriptions', subscriptions.map(({ name }) => name))],
  ]);
  return listing.rows.length > 0 && card(null, listing);
}
