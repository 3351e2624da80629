// Messages that float over the page, so that they are in view wherever it is scrolled. Leaving the page clears them.
import { el, fill, reasonOf } from './dom.js';

const area = /** @type {HTMLElement} */ (document.getElementById('messages'));
const successLastsMs = 5000;

/** @type {Map<unknown, HTMLElement>} the message that is shown for each source */
const shown = new Map();

/**
 * Shows a message in place of the last one from the same source.
 * @param {unknown} source
 * @param {'good' | 'warning' | 'error'} tone
 * @param {string} text
 */
export function showMessage(source, tone, text) {
  if (shown.get(source)?.firstChild?.textContent === text) return; // A screen reader would announce it again.
  clearMessage(source);
  const onclick = () => clearMessage(source);
  const message = el('div', { class: `message ${tone}`, role: tone === 'good' ? 'status' : 'alert' },
    el('span', null, text),
    el('button', { type: 'button', class: 'quiet', 'aria-label': 'Dismiss', onclick }, '×'));
  shown.set(source, message);
  area.append(message);
}

/** @param {unknown} source */
export function clearMessage(source) {
  shown.get(source)?.remove();
  shown.delete(source);
}

export function clearMessages() {
  shown.clear();
  fill(area);
}

/**
 * Shows something that was thrown, unless it only says that a request was aborted.
 * @param {unknown} error
 */
export function showError(error) {
  const wasAborted = error instanceof DOMException && error.name === 'AbortError';
  if (!wasAborted) showMessage('error', 'error', reasonOf(error));
}

/**
 * Says for a few seconds that an action has succeeded.
 * @param {string} text
 */
export function showSuccess(text) {
  clearMessage('success');
  showMessage('success', 'good', text);
  const message = shown.get('success');
  setTimeout(() => shown.get('success') === message && clearMessage('success'), successLastsMs);
}
