// One topic's value and envelope, kept current by a watch.
import { request, url } from '../shell/api.js';
import { follow } from '../shell/stream.js';
import { badge, button, card, code, el, facts, failure, fill, heading, link, time } from '../shell/dom.js';
import { openEditor } from './editor.js';
import { format, parseObject } from '../shell/json.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { ApiObject } from '../shell/json.js' */

/** @param {Visit} visit */
export function topicPage({ name: topic, signal }) {
  const status = el('span');
  const actions = el('div', { class: 'row end' });
  const alerts = el('div');
  const editorPane = el('div');
  const cards = el('div', { class: 'columns' });
  const editButton = button('Edit', startEditing);
  const deleteButton = button('Delete', deleteValue);

  /** @type {ApiObject | null} the entry that is shown, or null if the topic holds no value */
  let entry = null;
  /** @type {Awaited<ReturnType<typeof openEditor>> | null} */
  let editor = null;

  /** @param {unknown} error */
  function showError(error) {
    fill(alerts, failure(error));
  }

  async function startEditing() {
    try {
      editor = await openEditor(topic, entry, stopEditing);
      fill(editorPane, editor.element);
      const firstInput = editorPane.querySelector('input, textarea, select');
      if (firstInput instanceof HTMLElement) firstInput.focus();
    } catch (error) {
      showError(error);
    }
  }

  function stopEditing() {
    editor = null;
    fill(editorPane);
    editButton.focus();
  }

  function deleteValue() {
    if (!entry) return;
    const headers = { 'If-Match': `"${entry.get('revision')}"` };
    if (!confirm(`Delete the value of ${topic}?`)) return;
    request(url(['state', topic]), { method: 'DELETE', headers }).then(() => fill(alerts), showError);
  }

  /**
   * @param {ApiObject | null} current
   * @param {boolean} isDamaged
   */
  function showEntry(current, isDamaged) {
    const previous = entry;
    entry = current;
    editButton.textContent = entry ? 'Edit' : 'Create';
    editButton.hidden = isDamaged || Boolean(entry?.has('data_ref'));
    deleteButton.hidden = !entry;
    if (!actions.children.length) fill(actions, editButton, deleteButton); // only once, so that they keep the focus
    if (entry) fill(cards, valueCard(entry, previous), envelopeCard(entry));
    else if (isDamaged) fill(cards, card(null, el('p', null, 'The stored value is damaged. Put or delete it.')));
    else fill(cards, card(null, el('p', null, 'This topic holds no value. One will show here when it comes.')));
    editor?.update(entry);
  }

  watchTopic(topic, signal, status, showEntry).catch(showError);
  return [heading(topic, status, actions), alerts, editorPane, cards];
}

/**
 * Watches a topic until signal is aborted. A watch first sends the current value, if there is one, and then "synced".
 * So only after "synced" is it known that a topic is empty, and nothing is reported before that.
 * @param {string} topic
 * @param {AbortSignal} signal
 * @param {Element} status shows whether the watch is connected
 * @param {(entry: ApiObject | null, isDamaged: boolean) => void} onChange gets null if there is no readable value
 */
function watchTopic(topic, signal, status, onChange) {
  /** @type {ApiObject | null} */
  let latest = null;
  let isDamaged = false;
  let synced = false;
  return follow(() => url(['watch'], { match: topic }), signal, (event, data = '') => {
    switch (event) {
      case 'open':
      case 'reset':
        latest = null;
        isDamaged = false;
        synced = false;
        break;
      case 'put':
        latest = parseObject(data);
        isDamaged = false;
        break;
      case 'delete':
      case 'unreadable':
        latest = null;
        isDamaged = event === 'unreadable';
        break;
      case 'synced':
        synced = true;
        fill(status, badge('live'));
        break;
      case 'stale':
        fill(status, badge('stale', 'reconnecting'));
        return;
    }
    if (synced) onChange(latest, isDamaged);
  });
}

/**
 * Shows a value. A record is shown field by field, and the fields that differ from the previous entry are highlighted.
 * @param {ApiObject} entry
 * @param {ApiObject | null} previous
 */
function valueCard(entry, previous) {
  if (entry.has('data_ref')) {
    return card('Value', el('p', null, 'It is kept elsewhere:'), el('pre', null, format(entry.get('data_ref'))));
  }
  const value = entry.get('value');
  if (!(value instanceof Map) || value.size === 0) return card('Value', el('pre', null, format(value)));

  const previousValue = previous?.get('value');
  return card('Value', facts([...value].map(([name, field]) => {
    const text = format(field);
    const hasChanged = previousValue instanceof Map && format(previousValue.get(name)) !== text;
    return [name, el('pre', { class: hasChanged && 'fresh' }, text)];
  })));
}

/** @param {ApiObject} entry */
function envelopeCard(entry) {
  /** @param {string} name */
  function field(name) {
    if (!entry.has(name)) return null;
    const value = entry.get(name);
    return code(typeof value === 'string' ? value : format(value));
  }

  const producer = entry.get('producer');
  return card('Envelope', facts([
    ['Type', link(`${entry.get('type')} ${entry.get('version')}`, 'types', entry.get('type'))],
    ['Fingerprint', link(field('fingerprint'), 'fingerprint', entry.get('fingerprint'))],
    ['Revision', field('revision')],
    ['Produced', time(entry.get('produced_at'))],
    ['Stored', time(entry.get('stored_at'))],
    ['Expires', time(entry.get('expires_at'))],
    ['Producer', producer && `${producer.get('id')} (${producer.get('kind')})`],
    ['Written by', field('written_by')],
    ['Sequence', field('sequence')],
    ['Message id', field('message_id')],
    ['Correlation id', field('correlation_id')],
    ['Session id', field('session_id')],
    ['Causation', field('causation')],
    ['Attributes', field('attributes')],
  ]));
}
