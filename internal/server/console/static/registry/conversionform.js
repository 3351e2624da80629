// The form for a conversion between two majors, with a preview on stored values.
import { actionButton, actionForm, confirmAction } from '../shell/actions.js';
import { get, getExact, problemOf, request, send, url } from '../shell/api.js';
import { el, fill, notice, row } from '../shell/dom.js';
import { format, parseObject } from '../shell/json.js';
import { may } from '../shell/session.js';
import { conversionInputs } from './conversioninputs.js';
import { findings, Migration } from './migration.js';
import { counted, refusal } from './parts.js';

/** @import { Content } from '../shell/dom.js' */
/** @import { Visit } from '../shell/visit.js' */
/** @import { Conversion } from './model.js' */

/**
 * Starts from the registered conversion, or else from the draft that the server makes of the two schemas.
 * @param {Visit} visit
 * @param {string} type
 * @param {number} from
 * @param {number} to
 */
export async function conversionForm(visit, type, from, to) {
  const path = ['types', type, 'conversions', String(from), String(to)];
  let registered = await registeredText(path);
  /** @type {{conversion?: Conversion, conversion_notes?: Record<string, string>}} */
  const diff = registered ? {} : await get(['types', type, 'diff'], { from, to }, visit.signal);
  const inputs = conversionInputs(registered ?? JSON.stringify(diff.conversion ?? { from, to }), diff.conversion_notes);
  const result = el('div', { id: 'conversion-result' });

  let edits = 0;
  let savedEdits = 0;
  const hasEdits = () => edits !== savedEdits;
  visit.guard(hasEdits);

  /** @param {Content} content */
  function show(content) {
    fill(result, content);
    result.scrollIntoView({ block: 'nearest' });
  }

  /** A preview is left out if the form has been edited meanwhile, because it is about another conversion. */
  async function showPreview() {
    const editsBefore = edits;
    const content = await preview().catch(refusal);
    if (edits === editsBefore) show(content);
  }

  const showRegistration = () => register().catch(refusal).then(show);

  async function preview() {
    const conversion = inputs.read();
    await send('PUT', path, { body: conversion, query: { dry_run: true } });
    if (!may('admin')) return notice('good', 'The conversion is valid. A preview on values needs the scope admin.');
    const migration = new Migration({ type, from, to, dryRun: true, body: `{"conversion": ${conversion}}` });
    while (!migration.isComplete && migration.valuesSeen === 0 && !visit.signal.aborted) await migration.step();
    return [previewNotice(migration), findings(migration)];
  }

  async function register() {
    const body = inputs.read();
    const editsSent = edits;
    const latest = await registeredText(path);
    if (latest && latest !== registered) {
      const theirs = el('pre', { class: 'block' }, latest);
      if (!await confirmAction('Someone else has changed this conversion. Replace it?', 'Replace', theirs)) return null;
    }
    const response = await request(url(path), { method: 'PUT', body });
    savedEdits = editsSent;
    setRegistered(format(parseObject(await response.text())));
    return notice('good', `Registered the conversion from v${from} to v${to}.`);
  }

  /** The form keeps its inputs, so that the conversion can be registered again. */
  async function remove() {
    const details = `Values of v${from} can then no longer be read, migrated or stored as v${to} through it.`;
    if (!await confirmAction(`Remove the conversion from v${from} to v${to}?`, 'Remove', details)) return;
    await send('DELETE', path);
    setRegistered(null);
    show(notice('good', `Removed the conversion from v${from} to v${to}.`));
  }
  const removeButton = actionButton('Remove the conversion', remove, { class: 'danger', hidden: !registered });

  /** @param {string | null} text */
  function setRegistered(text) {
    registered = text;
    removeButton.hidden = !text;
    visit.refresh();
  }

  const form = actionForm(showPreview,
    inputs.elements,
    row(
      el('button', null, 'Preview'),
      may('admin') && actionButton('Register the conversion', showRegistration, { class: 'primary' }),
      may('admin') && removeButton));
  form.addEventListener('input', () => {
    edits++;
    fill(result);
  });
  return { elements: [form, result], hasEdits };
}

/**
 * Gets a conversion as JSON text, or null if there is none. It is read exactly, because an example may hold a long.
 * @param {string[]} path
 */
async function registeredText(path) {
  try {
    return format(await getExact(path));
  } catch (error) {
    if (problemOf(error)?.code === 'conversion_not_found') return null;
    throw error;
  }
}

/** @param {Migration} migration */
function previewNotice({ valuesSeen, failed, isComplete, options }) {
  if (valuesSeen === 0) return notice('good', `The conversion is valid. No value is stored in v${options.from}.`);
  const tried = `${isComplete ? '' : 'the first '}${counted(valuesSeen, 'stored value')}`;
  if (failed > 0) return notice('warning', `It fails for ${failed} of ${tried}. Nothing was written.`);
  return notice('good', `It converts ${tried}. Nothing was written.`);
}
