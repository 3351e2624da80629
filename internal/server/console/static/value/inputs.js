// The controls for values that have no parts: texts, numbers, times, symbols and booleans.
import { el, verbatim } from '../shell/dom.js';
import { ExactNumber } from '../shell/json.js';
import { applyEdit } from './linebreaks.js';
import { nameOf } from './paths.js';
import { jsonKindsOf } from './shape.js';

/** @import { Json } from '../shell/json.js' */
/** @import { Control } from './controls.js' */
/** @import { Type } from './schema.js' */

const jsonNumber = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
const nonFinite = ['NaN', 'Infinity', '-Infinity'];

/**
 * @param {Type} type
 * @param {Json} value
 * @returns {Control}
 */
export function inputFor(type, value) {
  if (type.kind === 'null') return { element: el('span'), setPath() {}, read: () => null };
  if (type.kind === 'boolean') return menu(['false', 'true'], value, text => text === 'true');
  if (type.kind === 'enum') return menu(type.symbols, value, text => text);
  if (type.kind === 'string') return textInput(String(value));
  if (jsonKindsOf(type)[0] === 'number') return numberInput(type, value);

  const input = line(value, exampleOf(type));
  const isTime = jsonKindsOf(type).includes('number');
  return control(input, () => {
    const text = input.value.trim();
    return isTime && jsonNumber.test(text) ? new ExactNumber(text) : text;
  });
}

/**
 * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} input
 * @param {Control['read']} read
 * @returns {Control}
 */
function control(input, read) {
  return {
    element: input,
    read,
    setPath(path) {
      input.name = path;
      input.ariaLabel = nameOf(path);
    },
  };
}

/**
 * @param {Json} value
 * @param {string} [placeholder]
 */
const line = (value, placeholder) => el('input', { class: 'mono', value: String(value), placeholder, ...verbatim });

/** @param {Type} type */
function exampleOf({ logical = '' }) {
  if (logical === 'date') return '2024-05-17';
  if (logical.startsWith('time-')) return '09:30:00';
  if (logical.startsWith('timestamp-')) return '2024-05-17T09:30:00Z';
  if (logical.startsWith('local-')) return '2024-05-17T09:30:00';
  return logical === 'uuid' ? '00112233-4455-6677-8899-aabbccddeeff' : 'Base64';
}

/**
 * @param {string[]} choices
 * @param {Json} value
 * @param {(choice: string) => Json} toValue
 */
function menu(choices, value, toValue) {
  const select = el('select', null, choices.map(choice => el('option', { selected: choice === `${value}` }, choice)));
  return control(select, () => toValue(select.value));
}

/**
 * A text area that grows with its text. An input of one line would drop the line breaks of what is pasted into it.
 * @param {string} initial
 */
export function textInput(initial) {
  let text = initial;
  const area = el('textarea', { rows: Math.min(initial.split('\n').length, 10), ...verbatim }, initial);
  area.addEventListener('input', () => {
    text = applyEdit(text, area.value);
  });
  return control(area, () => text);
}

/**
 * A number is kept as its text, so that none of a long's digits are lost.
 * @param {Type} type
 * @param {Json} value
 */
function numberInput(type, value) {
  const input = line(value);
  return control(input, mistakes => {
    const text = input.value.trim();
    const message = numberMistake(type, text);
    if (message) mistakes.push({ path: input.name, message });
    return jsonNumber.test(text) ? new ExactNumber(text) : text;
  });
}

/**
 * Returns why a text is no number, if it is none. The server checks a number's range and its fraction.
 * @param {Type} type
 * @param {string} text
 */
function numberMistake(type, text) {
  if (jsonNumber.test(text)) return undefined;
  if (type.kind === 'int' || type.kind === 'long') return 'Expected a whole number, such as 42.';
  if (type.logical) return 'Expected a number, such as 12.5.';
  return nonFinite.includes(text) ? undefined : 'Expected a number, such as 12.5, or NaN, Infinity or -Infinity.';
}
