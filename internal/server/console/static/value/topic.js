// A topic's page: its value, kept current by a watch, its history, and the buttons that change it.
import { actionButton, confirmAction } from '../shell/actions.js';
import { getExact, problemOf, send } from '../shell/api.js';
import { badge, el, fill, heading } from '../shell/dom.js';
import { format } from '../shell/json.js';
import { showError, showSuccess } from '../shell/messages.js';
import { may } from '../shell/session.js';
import { update } from '../shell/update.js';
import { entryCards } from './cards.js';
import { openEditor, unsavedEdits } from './editor.js';
import { historyCard } from './history.js';
import { watchTopic } from './watch.js';

/** @import { ApiObject } from '../shell/json.js' */
/** @import { Visit } from '../shell/visit.js' */
/** @import { TopicState } from './watch.js' */

/** @param {Visit} visit */
export async function topicPage(visit) {
  const { name: topic, signal } = visit;
  let state = await readState(visit);
  /** @type {ApiObject | null} */
  let shownEntry = null;
  /** @type {Awaited<ReturnType<typeof openEditor>> | null} */
  let editor = null;
  let isRenderDue = false;
  let wasPaused = false;

  const status = el('span');
  const editorPane = el('div');
  const cards = el('div', { class: 'columns' });
  const editButton = actionButton('Edit', () => edit(state.entry), { class: 'primary' });
  const deleteButton = actionButton('Delete', deleteValue, { class: 'danger' });
  const history = historyCard(visit, may('write') ? edit : null, isPaused);

  /** Updates wait while the user has selected text that they could change. */
  function isPaused() {
    const selection = getSelection();
    if (!selection || selection.isCollapsed) return false;
    return [cards, history.element].some(part => selection.containsNode(part, true));
  }

  function render() {
    isRenderDue = false;
    const { entry, isDamaged, isLive } = state;
    editor?.setLatest(entry);
    editButton.textContent = entry ? 'Edit' : 'Create';
    editButton.hidden = editor !== null || Boolean(entry?.has('data_ref'));
    deleteButton.hidden = !entry && !isDamaged;
    wasPaused = isPaused();
    if (wasPaused) {
      update(status, badge('stale', 'paused while text is selected'));
      return;
    }
    update(status, isLive ? badge('live') : badge('stale', 'connecting'));
    update(cards, entryCards(state, shownEntry));
    shownEntry = entry;
  }

  /** Renders once a frame, however often the topic changes. */
  function renderSoon() {
    if (!isRenderDue) requestAnimationFrame(render);
    isRenderDue = true;
  }

  /** @param {ApiObject | null} entry the present one or an earlier one, or null to start from a template */
  async function edit(entry) {
    if (editor?.hasEdits() && !await confirmAction('Discard your edits?', 'Discard')) return;
    const text = entry ? format(entry.get('value')) : undefined;
    await showEditor({ base: state.entry, fingerprint: entry?.get('fingerprint'), text });
    editor?.focus();
  }

  /** @param {import('./editor.js').Start} start */
  async function showEditor(start) {
    editor = await openEditor(visit, start, closeEditor);
    fill(editorPane, editor.element);
    render();
  }

  function closeEditor() {
    editor = null;
    fill(editorPane);
    render();
    editButton.focus();
  }

  /** The delete names no revision, because a topic that is being written changes while the user reads the question. */
  async function deleteValue() {
    const details = 'It is deleted even if it changes meanwhile. A producer can write a new one.';
    if (!await confirmAction(`Delete the value of ${topic}?`, 'Delete', details)) return;
    await send('DELETE', ['state', topic]);
    showSuccess(`Deleted ${topic}.`);
    editButton.focus();
  }

  const unsaved = unsavedEdits(topic);
  if (unsaved) await showEditor(unsaved).catch(showError);
  render();
  visit.guard(() => editor?.hasEdits() ?? false);
  document.addEventListener('selectionchange', () => {
    if (isPaused() !== wasPaused) renderSoon();
  }, { signal });
  watchTopic(topic, signal, state, latest => {
    state = latest;
    history.outdate();
    renderSoon();
  }).catch(showError);

  const actions = may('write') && el('div', { class: 'row end' }, editButton, deleteButton);
  return [heading(topic, status, actions), editorPane, cards, history.element];
}

/**
 * Reads a topic once, so that a wrong name or a missing scope is reported in place of the page.
 * @param {Visit} visit
 * @returns {Promise<TopicState>}
 */
async function readState({ name: topic, signal }) {
  try {
    return { entry: await getExact(['state', topic], { format: 'entry' }, signal), isDamaged: false, isLive: false };
  } catch (error) {
    const code = problemOf(error)?.code;
    if (code !== 'topic_not_found' && code !== 'damaged') throw error;
    return { entry: null, isDamaged: code === 'damaged', isLive: false };
  }
}
