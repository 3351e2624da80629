// The two ways to edit a value, as a form and as JSON, and the buttons that switch between them.
import { button, el, fill, verbatim } from '../shell/dom.js';
import { format, parse, repeatedKey } from '../shell/json.js';
import { controlFor, slot } from './controls.js';
import { showMistakes } from './mistakes.js';
import { leavesOf } from './paths.js';
import { misfit } from './shape.js';

/** @import { Json } from '../shell/json.js' */
/** @import { Mistake } from './mistakes.js' */
/** @import { Type } from './schema.js' */

/** A value with more parts than this opens as JSON, because its form would be slow. */
const maxFormParts = 500;

/**
 * @param {Type | undefined} type without one, there is only JSON
 * @param {string} initialText the value as JSON. It opens as a form if the form can show it.
 */
export function valueInput(type, initialText) {
  const element = el('div');
  const area = el('textarea', { name: '', class: 'json', rows: 12, 'aria-label': 'Value as JSON', ...verbatim });
  const json = { element: area, setPath() {}, read: (/** @type {Mistake[]} */ found) => readJSON(area.value, found) };
  const formButton = button('Form', () => showMistakes(element, showForm()));
  const jsonButton = button('JSON', () => showMistakes(element, showJSON()));
  /** @type {import('./controls.js').Control} */
  let control = json;

  /** @param {typeof control} next */
  function show(next) {
    control = next;
    formButton.ariaPressed = String(control !== json);
    jsonButton.ariaPressed = String(control === json);
    const root = slot(null, control);
    root.setPath('');
    fill(element, root.element);
  }

  /** Switches to the form, or returns the mistakes that it could not show. */
  function showForm() {
    if (!type || control !== json) return [];
    const { value, mistakes } = read();
    if (mistakes.length > 0) return mistakes;
    const message = misfit(type, value);
    if (message) return [{ path: '', message }];
    show(controlFor(type, value));
    return [];
  }

  /** Switches to JSON, or returns the mistakes to mend first. */
  function showJSON() {
    if (control === json) return [];
    const { value, mistakes } = read();
    if (mistakes.length > 0) return mistakes;
    area.value = format(value);
    show(json);
    return [];
  }

  function read() {
    /** @type {Mistake[]} */
    const mistakes = [];
    return { value: control.read(mistakes), mistakes };
  }

  area.value = initialText;
  show(json);
  if (leavesOf(read().value).size <= maxFormParts) showForm();

  const switcher = el('div', { class: 'switcher end', role: 'group', 'aria-label': 'Edit as' }, formButton, jsonButton);
  return {
    element,
    switcher: type && switcher,
    read,
    /** Returns the value as JSON, mistakes included. */
    text: () => control === json ? area.value : format(read().value),
  };
}

/**
 * @param {string} text
 * @param {Mistake[]} mistakes
 * @returns {Json}
 */
function readJSON(text, mistakes) {
  try {
    const value = parse(text);
    const key = repeatedKey(text);
    if (key) mistakes.push({ path: '', message: `The key ${key} is repeated.` });
    return value;
  } catch (error) {
    mistakes.push({ path: '', message: String(error) });
    return null;
  }
}
