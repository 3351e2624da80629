// The card that edits a value: its buttons, its draft, and what it says when a save is refused.
import { actionButton, actionForm, confirmAction } from '../shell/actions.js';
import { problemOf } from '../shell/api.js';
import { button, card, el, faint, row, verbatim } from '../shell/dom.js';
import { format, parseObject } from '../shell/json.js';
import { showSuccess } from '../shell/messages.js';
import { draft, may, session } from '../shell/session.js';
import { update } from '../shell/update.js';
import { slotElement } from './controls.js';
import { clearMistakes, mistakeOf, showMistakes } from './mistakes.js';
import { valueInput } from './modes.js';
import { isConflict, save, saveOverLatest } from './save.js';
import { template } from './template.js';
import { defaultFingerprint, resolve, writerOf } from './writer.js';

/** @import { ApiObject } from '../shell/json.js' */
/** @import { Visit } from '../shell/visit.js' */

/**
 * What an editor starts with.
 * @typedef {object} Start
 * @property {ApiObject | null} base the entry that a save replaces, or null if the topic has no value
 * @property {string} [fingerprint] of the schema to write in; by default that for a new value
 * @property {string} [text] the value as JSON; by default a template
 * @property {string} [producer]
 * @property {boolean} [isDraft]
 */

/** @param {string} topic */
const draftOf = topic => draft(`value of ${topic}`);

/**
 * Returns the edits that the user has left unsaved at a topic, if there are any.
 * @param {string} topic
 * @returns {Start | undefined}
 */
export function unsavedEdits(topic) {
  const stored = draftOf(topic).load();
  if (!stored) return undefined;
  const { base, ...rest } = JSON.parse(stored);
  return { ...rest, base: base && parseObject(base), isDraft: true };
}

/**
 * Makes an editor for the topic of a visit. The caller shows its element, and passes each new entry to setLatest.
 * @param {Visit} visit
 * @param {Start} start
 * @param {() => void} onClose is called after a save, and when the user cancels
 */
export async function openEditor({ name: topic, signal }, start, onClose) {
  const { base } = start;
  const resolution = await resolve(topic, signal);
  const fingerprint = start.fingerprint ?? await defaultFingerprint(topic, resolution, signal);
  const writer = fingerprint ? await writerOf(fingerprint, signal) : undefined;
  const input = valueInput(writer?.type, start.text ?? format(writer ? template(writer.type) : new Map()));
  const producer = el('input', { id: 'producer', list: 'producers', value: start.producer, ...verbatim });
  const progress = el('span', { class: 'faint', role: 'status' }, start.isDraft && 'These are your unsaved edits.');
  const conflict = el('div');
  const initialText = input.text();
  let isSaving = false;
  let wasRefused = false;
  let isGone = false;

  const hasEdits = () => Boolean(start.isDraft) || input.text() !== initialText || input.read().mistakes.length > 0;

  function keepDraft() {
    const edits = { base: base && format(base), fingerprint, text: input.text(), producer: producer.value };
    if (hasEdits()) draftOf(topic).save(JSON.stringify(edits));
    else draftOf(topic).discard();
  }

  function close() {
    draftOf(topic).discard();
    onClose();
  }

  async function cancel() {
    if (!hasEdits() || await confirmAction('Discard your edits?', 'Discard')) close();
  }

  /** @param {typeof saveOverLatest} store */
  async function submit(store) {
    if (isSaving) return;
    const { value, mistakes } = input.read();
    showMistakes(form, mistakes);
    if (mistakes.length > 0) return;
    isSaving = true;
    progress.textContent = 'Saving…';
    try {
      await store({ topic, base, writer, value, producer: producer.value.trim() });
      showSuccess(`Saved ${topic}.`);
      close();
    } catch (error) {
      showRefusal(error);
    } finally {
      isSaving = false;
      progress.textContent = '';
    }
  }

  /**
   * Shows a conflict or a mistake in the card, and throws any other error.
   * @param {unknown} error
   */
  function showRefusal(error) {
    const problem = problemOf(error);
    const mistake = problem && mistakeOf(problem);
    if (mistake) {
      showMistakes(form, [mistake]);
    } else if (problem?.code === 'forbidden' && problem.detail.includes('producer') && producer.isConnected) {
      showMistakes(form, [{ path: '', message: problem.detail, input: producer }]);
    } else if (isConflict(error)) {
      wasRefused = true;
      showConflict();
      conflict.scrollIntoView({ block: 'nearest' });
    } else {
      throw error;
    }
  }

  /** The notice follows the buttons, so that it neither moves Save nor takes its place in the tab order. */
  function showConflict() {
    update(conflict, el('div', { class: 'notice warning conflict' },
      el('p', { role: 'alert' },
        el('b', null, wasRefused ? 'Not saved: someone else wrote first. ' : 'The value has changed since you began. '),
        conflictOffer()),
      actionButton('Save mine over it', () => submit(saveOverLatest))));
  }

  function conflictOffer() {
    if (isGone) return 'The topic has no value now. You can store all of yours.';
    if (!base?.has('value')) return 'You can replace the new value with yours.';
    return 'You can put your changes on top of the new value. Other fields stay as they are now.';
  }

  const knownProducers = [resolution?.producer, ...resolution?.producers ?? [], base?.get('producer')?.get('id')];
  const form = actionForm(() => submit(save),
    input.element,
    may('delegate') && producerField(producer, knownProducers),
    row(el('button', { class: 'primary' }, 'Save'), button('Cancel', cancel), progress),
    conflict);
  form.addEventListener('input', event => {
    const edited = /** @type {Element} */ (event.target).closest('.slot');
    if (edited) clearMistakes(edited);
    keepDraft();
  });
  form.addEventListener('beforeinput', event => {
    if (isSaving) event.preventDefault(); // What is typed now would be lost when the editor closes.
  });
  form.addEventListener('keydown', event => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });

  const title = el('h2', null, base ? 'Edit' : 'New value');
  const element = card(null,
    el('div', { class: 'row title-row' }, title, writer && faint(`${writer.name} ${writer.version}`), input.switcher),
    writer?.type.doc && el('p', { class: 'faint' }, writer.type.doc),
    form);
  element.classList.add('editor');
  keepDraft(); // This replaces the draft of an editor that was open before.

  return {
    element,
    hasEdits,
    focus: () => /** @type {HTMLElement} */ (form.querySelector('input, textarea, select, button')).focus(),

    /** @param {ApiObject | null} latest what the topic holds now */
    setLatest(latest) {
      const hasChanged = latest?.get('revision').text !== base?.get('revision').text;
      isGone = latest === null;
      if (isSaving) return;
      if (hasChanged) showConflict();
      else update(conflict);
    },
  };
}

/**
 * @param {HTMLInputElement} input
 * @param {(string | undefined)[]} known producers to suggest
 */
function producerField(input, known) {
  const suggestions = [...new Set(known)].filter(id => id && id !== '*');
  const identity = session.user?.identity;
  const hint = identity ? `Leave it empty to write as ${identity}.` : 'A definition may require one.';
  const caption = el('label', { for: input.id }, el('b', null, 'Write as the producer'));
  const list = el('datalist', { id: 'producers' }, suggestions.map(id => el('option', { value: id })));
  return slotElement(caption, input, el('small', null, hint), list);
}
