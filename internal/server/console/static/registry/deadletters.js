// A subscription's dead letters, which can be replayed or dropped one at a time or all at once.
import { actionButton, confirmAction } from '../shell/actions.js';
import { getExact, problemOf, send } from '../shell/api.js';
import { button, card, code, el, empty, faint, link, row, time } from '../shell/dom.js';
import { format } from '../shell/json.js';
import { showSuccess } from '../shell/messages.js';
import { counted } from './parts.js';

/** @import { ApiObject } from '../shell/json.js' */
/** @import { Visit } from '../shell/visit.js' */

const pageSize = 20;
const allLettersTimeoutMs = 120_000;

/**
 * Returns a function that loads the current page of letters and gives its card. It takes the count of all letters.
 * @param {Visit} visit
 */
export function deadLetterList(visit) {
  const path = ['subscriptions', visit.name, 'dead-letters'];
  /** @type {string[]} the cursors of the pages after the first, up to the current one */
  let cursors = [];

  /** @param {string[]} newCursors */
  function turnTo(newCursors) {
    cursors = newCursors;
    refreshAndFocus();
  }

  /** Moves the focus to the list's title, because the button that has it is about to go. */
  function refreshAndFocus() {
    document.getElementById('dead-letters')?.focus();
    visit.refresh();
  }

  /** @param {string} text */
  function done(text) {
    showSuccess(text);
    refreshAndFocus();
  }

  /** @param {string} topic */
  async function replay(topic) {
    await send('POST', [...path, topic, 'replay']);
    done(`Replayed ${topic}.`);
  }

  /** @param {string} topic */
  async function drop(topic) {
    const details = ['No worker will get this change of ', code(topic), '.'];
    if (!await confirmAction('Drop this dead letter?', 'Drop', details)) return;
    await send('DELETE', [...path, topic]);
    done(`Dropped ${topic}.`);
  }

  /** @param {string} letters such as "3 dead letters" */
  async function replayAll(letters) {
    if (!await confirmAction(`Replay ${letters}?`, 'Replay', "The workers get each topic's present state.")) return;
    const { replayed } = await send('POST', [...path, 'replay'], { timeoutMs: allLettersTimeoutMs });
    done(`Replayed ${counted(replayed, 'dead letter')}.`);
  }

  /** @param {string} letters */
  async function dropAll(letters) {
    if (!await confirmAction(`Drop ${letters}?`, 'Drop', 'No worker will get these changes.')) return;
    const { dropped } = await send('DELETE', path, { timeoutMs: allLettersTimeoutMs });
    done(`Dropped ${counted(dropped, 'dead letter')}.`);
  }

  /** @param {ApiObject} letter */
  function letterItem(letter) {
    const topic = letter.get('topic');
    const deliveries = counted(Number(letter.get('delivery_count')), 'time');
    return el('li', { 'data-key': topic },
      row(
        link(code(topic), 'values', topic),
        el('div', { class: 'row end' },
          actionButton('Replay', () => replay(topic), { 'aria-label': `Replay ${topic}` }),
          actionButton('Drop', () => drop(topic), { class: 'danger', 'aria-label': `Drop ${topic}` }))),
      el('p', null, letter.get('reason'), faint([` · delivered ${deliveries} · `, time(letter.get('died_at'))])),
      letterValue(letter));
  }

  /** @param {number} total */
  async function render(total) {
    const trail = cursors;
    const page = await getExact(path, { cursor: trail.at(-1), limit: pageSize }, visit.signal);
    const letters = page.get('dead_letters');
    const next = page.get('next');
    if (letters.length === 0 && trail.length > 0 && !next) {
      cursors = trail.slice(0, -1); // The last page has been emptied.
      return render(total);
    }
    const all = counted(total, 'dead letter');
    return card(null,
      el('div', { class: 'row card-title' },
        el('h2', { id: 'dead-letters', tabindex: -1 }, 'Dead letters'),
        total > 0 && el('div', { class: 'row end' },
          actionButton('Replay all', () => replayAll(all)),
          actionButton('Drop all', () => dropAll(all), { class: 'danger' }))),
      letters.length > 0 ? el('ul', { class: 'letters' }, letters.map(letterItem)) : !next && empty('There are none.'),
      row(
        trail.length > 0 && button('Previous', () => turnTo(trail.slice(0, -1))),
        next && button('Next', () => turnTo([...trail, next]))));
  }

  return (/** @type {number} */ total) => render(total).catch(error => {
    if (problemOf(error)?.code !== 'forbidden') throw error;
    return card('Dead letters', empty('Seeing them needs the scope work for this subscription.'));
  });
}

/** @param {ApiObject} letter */
function letterValue(letter) {
  const entry = letter.get('entry');
  if (entry?.has('value')) return el('pre', { class: 'block' }, format(entry.get('value')));
  if (entry) return empty('The value is kept elsewhere.');
  return empty(`The value is ${letter.get('removal') ?? 'unreadable'}.`);
}
