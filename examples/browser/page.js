// Shows the values of a pattern as a live list. docs/access.md says how to run it.
import { watch } from './watch.js';

const form = /** @type {HTMLFormElement} */ (document.querySelector('form'));
const status = /** @type {HTMLElement} */ (document.querySelector('[role=status]'));
const list = /** @type {HTMLElement} */ (document.querySelector('ul'));

/** @type {Map<string, HTMLElement>} The list's items, by topic. */
const items = new Map();
let watching = new AbortController();

form.addEventListener('submit', async (submission) => {
  submission.preventDefault();
  watching.abort();
  watching = new AbortController();
  status.textContent = 'Connecting…';
  const options = { server: form.server.value, token: form.token.value, match: form.match.value };
  for await (const event of watch({ ...options, signal: watching.signal })) {
    apply(event);
  }
});

/** @param {import('./watch.js').WatchEvent} event */
function apply({ kind, data: { topic = '', value, detail, problem } }) {
  switch (kind) {
    case 'put':
      show(topic, JSON.stringify(value));
      break;
    case 'unreadable':
      show(topic, `cannot be read: ${problem?.detail}`);
      break;
    case 'delete':
      items.get(topic)?.remove();
      items.delete(topic);
      break;
    case 'reset':
      list.replaceChildren();
      items.clear();
      break;
    case 'synced':
      status.textContent = 'Up to date.';
      break;
    case 'stale':
      status.textContent = `Out of date, and trying again: ${detail}`;
      break;
    case 'problem':
      status.textContent = `Stopped: ${detail}`;
      break;
  }
}

/**
 * @param {string} topic
 * @param {string} text
 */
function show(topic, text) {
  const item = items.get(topic) ?? list.appendChild(document.createElement('li'));
  items.set(topic, item);
  item.textContent = `${topic} ${text}`;
}
