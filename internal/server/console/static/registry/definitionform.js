// The form that makes a definition, or edits one.
import { actionForm, confirmAction } from '../shell/actions.js';
import { get, send } from '../shell/api.js';
import { card, code, el, field, heading, href, link, notice, row, textInput } from '../shell/dom.js';
import { listInput, refuseRepeats } from './inputs.js';
import { producersOf } from './model.js';
import { goWithOutcome, warningNotices } from './parts.js';
import { changesBetween, latestToChange, refuseTakenName } from './save.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Definition, Type } from './model.js' */
/** @import { Settings } from './save.js' */

/** @param {Visit} visit */
export async function newDefinitionPage(visit) {
  const blank = { name: '', pattern: '', type: visit.query.type ?? '', state: 'active' };
  return [heading('New definition'), await definitionForm(visit, blank)];
}

/** @param {Visit} visit */
export async function editDefinitionPage(visit) {
  const definition = await get(['topics', visit.name], {}, visit.signal);
  return [heading(`Edit ${visit.name}`), await definitionForm(visit, definition)];
}

// Each consumer is a setting of its own, so that editing one consumer keeps what another has acknowledged meanwhile.
const consumerPrefix = 'consumer ';

/**
 * @param {Definition} definition
 * @returns {Settings}
 */
export function settingsOfDefinition(definition) {
  const { producer, consumers = [], ...others } = definition;
  const majorsByConsumer = Object.fromEntries(consumers.map(({ id, majors }) => [consumerPrefix + id, majors]));
  return { ...others, producers: producersOf(definition), ...majorsByConsumer };
}

/**
 * Returns the body of a PUT that makes some changes to a definition.
 * @param {Definition} definition
 * @param {Settings} changes
 */
function withChanges(definition, changes) {
  /** @type {Settings} */
  const body = { ...definition, state: undefined }; // Without a state, a definition keeps the one that it has.
  /** @type {Map<string, unknown>} */
  const consumers = new Map(definition.consumers?.map(({ id, majors }) => [id, majors]));
  for (const [name, value] of Object.entries(changes)) {
    if (name.startsWith(consumerPrefix)) consumers.set(name.slice(consumerPrefix.length), value);
    else body[name] = value;
  }
  if ('producers' in changes) body.producer = undefined;
  body.consumers = [...consumers].filter(([, majors]) => majors).map(([id, majors]) => ({ id, majors }));
  return body;
}

/**
 * Asks before the limits of a kept history change, because what they cut off cannot be brought back.
 * @param {Definition} definition
 * @param {Settings} changes
 */
async function confirmHistoryChange(definition, changes) {
  const keepsHistory = definition.history || definition.history_for;
  const changesLimits = 'history' in changes || 'history_for' in changes;
  if (!keepsHistory || !changesLimits) return true;
  return confirmAction('Change how much history is kept?', 'Change',
    'Any past changes beyond the new limits are removed for good.');
}

/**
 * @param {Visit} visit
 * @param {Definition} opened has no name if it is new
 */
async function definitionForm(visit, opened) {
  /** @type {{types: Type[]}} */
  const { types } = await get(['types'], {}, visit.signal);
  const isNew = !opened.name;
  const name = textInput('name', opened.name, { required: true });
  const isDraft = el('input', { type: 'checkbox' });
  const inputs = definitionInputs(opened, types);
  const untouched = inputs.read();
  let isEdited = false;
  visit.guard(() => isEdited);

  async function save() {
    const path = ['topics', name.value.trim()];
    const changes = changesBetween(isNew ? {} : untouched, inputs.read());
    if (isNew) {
      await refuseTakenName(path, 'definition');
      changes.state = isDraft.checked ? 'draft' : 'active';
    }
    const latest = isNew ? opened : await latestToChange(path, opened, settingsOfDefinition, changes);
    if (!latest || !await confirmHistoryChange(latest, changes)) return;
    const stored = await send('PUT', path, { json: withChanges(latest, changes) });
    isEdited = false;
    goWithOutcome(visit, href('definitions', stored.name), [notice('good', 'Saved.'), warningNotices(stored.warnings)]);
  }

  const form = actionForm(save,
    el('div', { class: 'columns' },
      card('Topics', isNew && field('Name', name), inputs.aboutTopics),
      card('Who writes and reads', inputs.aboutAccess)),
    row(
      el('button', { class: 'primary' }, 'Save'),
      link('Cancel', 'definitions', opened.name),
      isNew && el('label', null, isDraft, ' As a draft, which takes no writes yet')));
  form.addEventListener('input', () => { isEdited = true; });
  return form;
}

/**
 * @param {Definition} definition
 * @param {Type[]} types
 */
function definitionInputs(definition, types) {
  const typeOptions = types.map(({ type }) => el('option', { selected: type === definition.type }, type));
  const texts = {
    pattern: textInput('pattern', definition.pattern, { required: true, class: 'mono' }),
    type: el('select', { id: 'type' }, el('option', { value: '' }, "The pattern's last segment"), typeOptions),
    description: el('textarea', { id: 'description', rows: 2 }, definition.description),
    ttl: textInput('ttl', definition.ttl),
    dedup_window: textInput('dedup_window', definition.dedup_window),
    history_for: textInput('history_for', definition.history_for),
    deprecation_window: textInput('deprecation_window', definition.deprecation_window),
  };
  const history = textInput('history', definition.history, { type: 'number', min: 0 });
  const producers = listInput({
    id: 'producers',
    title: 'Producers',
    noun: 'producer',
    columns: { Producer: 'id' },
    rows: definition.name ? producersOf(definition).map(id => [id]) : [['']],
    hint: ['An id, a template such as ', code('sensor-{Sensor}'), ', or ', code('*'), ' for anyone.'],
  });
  const consumers = listInput({
    id: 'consumers',
    title: 'Consumers',
    noun: 'consumer',
    columns: { Consumer: 'id', Majors: 'majors, such as 1, 2' },
    rows: (definition.consumers ?? []).map(({ id, majors }) => [id, majors.join(', ')]),
    hint: 'Each with the majors that it can read. A new major waits for all of them.',
  });
  const rules = listInput({
    id: 'rules',
    title: 'Rules',
    noun: 'rule',
    columns: { Rule: 'value.percent <= 100' },
    rows: (definition.rules ?? []).map(rule => [rule]),
    hint: 'CEL conditions that each put must meet.',
  });

  return {
    aboutTopics: [
      field('Pattern', texts.pattern, ['Such as ', code('Site.*.Sensor.*.Reading')]),
      field('Type', texts.type),
      field('Description', texts.description),
      el('div', { class: 'field-pairs' },
        field('History', history, 'Changes kept for each topic. Lowering it removes the others for good.'),
        field('History for', texts.history_for, 'How long they are kept, such as 7d'),
        field('TTL', texts.ttl, 'Such as 90s or 30d'),
        field('Dedup window', texts.dedup_window, "The server's if empty"),
        field('Deprecation window', texts.deprecation_window, '90d if empty')),
    ],
    aboutAccess: [producers.element, consumers.element, rules.element],
    /** @returns {Settings} */
    read() {
      refuseRepeats(consumers.read(), 'consumer');
      return {
        ...Object.fromEntries(Object.entries(texts).map(([name, input]) => [name, input.value.trim() || undefined])),
        ...Object.fromEntries(consumers.read().map(([id, majors]) => [consumerPrefix + id, parseMajors(id, majors)])),
        history: Number(history.value) || undefined,
        producers: producers.read().flat(),
        rules: rules.read().flat(),
      };
    },
  };
}

/**
 * @param {string} consumer
 * @param {string} text such as "1, 2" or "v1 v2"
 */
function parseMajors(consumer, text) {
  const words = text.split(/[\s,]+/).filter(Boolean);
  if (words.length === 0 || !words.every(word => /^v?\d+$/.test(word))) {
    throw new Error(`The majors of the consumer "${consumer}" must be numbers such as 1, 2, not "${text}".`);
  }
  return words.map(word => Number(word.replace('v', '')));
}
