// The cards that show a topic's present value and its envelope.
import { age } from '../shell/age.js';
import { card, code, el, empty, facts, faint, link, notice, time } from '../shell/dom.js';
import { format } from '../shell/json.js';
import { may } from '../shell/session.js';
import { isSame } from './paths.js';

/** @import { ApiObject } from '../shell/json.js' */
/** @import { TopicState } from './watch.js' */

/**
 * @param {TopicState} state
 * @param {ApiObject | null} previous the entry that was shown before
 */
export function entryCards({ entry, isDamaged }, previous) {
  if (entry) return [valueCard(entry, previous), envelopeCard(entry)];
  if (isDamaged) return card(null, notice('error', 'The stored value is damaged. Put a new one, or delete it.'));
  return card(null, empty('This topic holds no value. One will show here when it comes.'));
}

/**
 * A record is shown field by field, and the fields that differ from the previous entry are highlighted.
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
  const fields = facts([...value].map(([name, field]) => {
    const text = format(field);
    const hasChanged = previousValue instanceof Map && !isSame(previousValue.get(name), field);
    // With its text as its key, a changed field gets a new element, whose highlight starts again.
    return [name, el('pre', { class: hasChanged && 'fresh', 'data-key': text }, text)];
  }));
  return card('Value', el('div', { class: 'fields' }, fields));
}

/** @param {ApiObject} entry */
function envelopeCard(entry) {
  /** @param {string} name */
  function member(name) {
    if (!entry.has(name)) return null;
    const value = entry.get(name);
    return code(typeof value === 'string' ? value : format(value));
  }

  const type = `${entry.get('type')} ${entry.get('version')}`;
  const producer = entry.get('producer');
  const storedAt = entry.get('stored_at');
  return card('Envelope', facts([
    ['Type', entry.has('type') && (may('registry') ? link(type, 'types', entry.get('type')) : type)],
    ['Fingerprint', entry.has('fingerprint') && link(member('fingerprint'), 'fingerprint', entry.get('fingerprint'))],
    ['Revision', member('revision')],
    ['Produced', time(entry.get('produced_at'))],
    ['Stored', storedAt && [time(storedAt), ' ', faint(['· ', age(storedAt)])]],
    ['Expires', time(entry.get('expires_at'))],
    ['Producer', producer && [producer.get('id'), ' ', faint(producer.get('kind'))]],
    ['Written by', entry.get('written_by')],
    ['Sequence', member('sequence')],
    ['Message id', member('message_id')],
    ['Correlation id', member('correlation_id')],
    ['Session id', member('session_id')],
    ['Causation', member('causation')],
    ['Attributes', member('attributes')],
  ]));
}
