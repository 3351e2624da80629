// Edits a value field by field. A save succeeds only over the revision that the user has seen.
import { get, problemOf, request, url } from '../shell/api.js';
import { session } from '../shell/session.js';
import { button, card, el, failure, fill, notice, row, submitting } from '../shell/dom.js';
import { format, parse } from '../shell/json.js';

/** @import { ApiObject, Json, JsonObject } from '../shell/json.js' */

/** @typedef {string | unknown[] | {symbols?: string[]}} AvroType a name, a union or a definition */

/** The parts of an entry's envelope that an edit keeps. */
const keptMetadata = ['fingerprint', 'attributes', 'ttl_ms', 'session_id'];

const maxTextareaRows = 14;

/**
 * Returns the values that a type allows, if there are few enough for a menu.
 * @param {AvroType} type
 */
function choicesOf(type) {
  if (type === 'boolean') return ['true', 'false'];
  return typeof type === 'object' && 'symbols' in type ? type.symbols : undefined;
}

/**
 * Makes a menu, a text area or a single line, whichever suits a field.
 * @param {AvroType} type
 * @param {Json} value
 * @param {string} text the value as the user will see it
 * @param {Record<string, string>} attributes
 */
function inputFor(type, value, text, attributes) {
  const choices = choicesOf(type);
  if (choices) return el('select', attributes, choices.map(choice => el('option', null, choice)));
  if (value instanceof Map || Array.isArray(value) || /[\r\n]/.test(text)) {
    const rows = Math.min(text.split('\n').length + 1, maxTextareaRows);
    return el('textarea', { ...attributes, rows });
  }
  return el('input', attributes);
}

/**
 * Makes the label, input and error message of one field. A string is typed as it is. Everything else is typed as
 * JSON, and so is a string in a union, so that null can be told from "null".
 * @param {string} name
 * @param {AvroType} type
 * @param {Json} value
 * @param {number} index makes the ids of the elements unique
 */
function fieldControl(name, type, value, index) {
  const isPlainText = typeof value === 'string' && !Array.isArray(type);
  const text = isPlainText ? value : format(value);
  const error = el('div', { id: `error-${index}` });
  const attributes = { id: `field-${index}`, 'aria-describedby': error.id, spellcheck: 'false' };
  const input = inputFor(type, value, text, attributes);
  input.value = text;
  const initialText = input.value; // It can differ from text, because the browser normalises line breaks.

  return {
    name,
    elements: [el('label', { for: input.id }, name), input, error],

    /** Returns the field's value. It throws if the input should be JSON and is not. */
    read() {
      if (input.value === initialText) return value;
      return isPlainText ? input.value : parse(input.value);
    },

    /** @param {string} message */
    showError(message) {
      input.ariaInvalid = 'true';
      fill(error, notice('error', message));
      input.focus();
    },

    clearError() {
      input.ariaInvalid = null;
      fill(error);
    },
  };
}

/**
 * Returns the fields of an entry's schema, or undefined if the schema is not a record.
 * @param {ApiObject} entry
 * @returns {Promise<{name: string, type: AvroType}[] | undefined>}
 */
async function fieldsOf(entry) {
  const { schema } = await get(['schemas', entry.get('fingerprint')]);
  return schema.fields;
}

/**
 * @param {ApiObject | null} entry
 * @returns {string | undefined}
 */
const revisionOf = entry => entry?.get('revision').text;

/**
 * Makes an editor for a topic. The caller shows its element, and passes every later change of the topic to update.
 * @param {string} topic
 * @param {ApiObject | null} entry null if the topic holds no value
 * @param {() => void} close is called after a save, and when the user cancels
 */
export async function openEditor(topic, entry, close) {
  const fields = entry && await fieldsOf(entry);
  const value = entry ? entry.get('value') : new Map();
  const anyJSON = /** @type {AvroType} */ ([]); // A union is always typed as JSON.
  const controls = fields
    ? fields.map((field, index) => fieldControl(field.name, field.type, value.get(field.name), index))
    : [fieldControl('Value, as JSON', anyJSON, value, 0)];
  const producer = el('input', { id: 'producer', spellcheck: 'false' });
  const alerts = el('div');
  const conflictWarning = el('div');
  let latestEntry = entry;

  /** Returns the edited value. If a field is not JSON, it marks that field and returns undefined. */
  function readValue() {
    /** @type {JsonObject} */
    const values = new Map();
    for (const control of controls) {
      try {
        values.set(control.name, control.read());
      } catch {
        control.showError('This is not JSON. A text needs double quotes.');
        return undefined;
      }
    }
    return fields ? values : values.get(controls[0].name);
  }

  /** @param {Json} edited */
  function requestBody(edited) {
    /** @type {JsonObject} */
    const body = new Map([...entry ?? []].filter(([name]) => keptMetadata.includes(name)));
    body.set('value', edited);
    if (producer.value) body.set('producer', new Map([['id', producer.value], ['kind', 'user']]));
    return format(body);
  }

  /** @param {ApiObject | null} expected the entry that the topic must still hold, or null if it must be empty */
  async function save(expected) {
    for (const control of controls) control.clearError();
    const edited = readValue();
    if (edited === undefined) return;
    /** @type {Record<string, string>} */
    const headers = expected ? { 'If-Match': `"${revisionOf(expected)}"` } : { 'If-None-Match': '*' };
    try {
      await request(url(['state', topic], { format: 'entry' }), { method: 'PUT', headers, body: requestBody(edited) });
      close();
    } catch (error) {
      showSaveError(error);
    }
  }

  /**
   * Shows an error beside the field that it is about, or else above the buttons.
   * @param {unknown} error
   */
  function showSaveError(error) {
    const problem = problemOf(error);
    const fieldName = problem?.field?.match(/^\w+/)?.[0]; // "position" for "position.lat"
    const control = controls.find(control => control.name === fieldName);
    if (problem && control) {
      control.showError(problem.detail);
      fill(alerts);
    } else if (problem?.code === 'revision_mismatch') {
      fill(alerts, notice('error', 'Not saved: someone else wrote first.'));
    } else {
      fill(alerts, failure(error));
    }
  }

  const form = el('form', { class: 'editor', onsubmit: submitting(() => save(entry)) },
    controls.map(control => control.elements),
    !session.token && [el('label', { for: producer.id }, 'Write as the producer (optional)'), producer],
    conflictWarning,
    alerts,
    row(el('button', { class: 'primary' }, 'Save'), button('Cancel', close)));
  form.addEventListener('keydown', event => {
    if (event.key === 'Escape') close();
  });

  return {
    element: card('Edit', form),

    /** @param {ApiObject | null} current what the topic holds now */
    update(current) {
      latestEntry = current;
      const hasWarned = conflictWarning.children.length > 0;
      if (hasWarned || revisionOf(current) === revisionOf(entry)) return;
      fill(conflictWarning, notice('warning',
        'The value has changed since you began; it is shown below. ',
        button('Save mine over it', () => save(latestEntry))));
    },
  };
}
