// Helpers that build pages. They make only elements and text nodes, so no text is ever read as markup.

/**
 * What an element can hold. Arrays are flattened, and null, undefined and false are skipped, so that a caller can
 * write `condition && element`.
 * @typedef {Node | string | false | null | undefined | Content[]} Content
 */

/**
 * An element's attributes. A name such as onclick takes a listener. The value true sets an attribute without a value,
 * and false, null and undefined leave the attribute out.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes
 */

/**
 * Creates an element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | null} [attributes]
 * @param {...Content} children
 */
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === 'function') listen(element, name.slice('on'.length), value);
    else if (value === true) element.setAttribute(name, '');
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  fill(element, children);
  return element;
}

/** @type {WeakMap<Element, Map<string, (event: Event) => unknown>>} the listeners that el gave to each element */
const listeners = new WeakMap();

/**
 * Sets an element's one listener for a type of event.
 * @param {Element} element
 * @param {string} type
 * @param {(event: Event) => unknown} listener
 */
function listen(element, type, listener) {
  const byType = listeners.get(element) ?? new Map();
  listeners.set(element, byType);
  if (!byType.has(type)) element.addEventListener(type, event => byType.get(type)?.(event));
  byType.set(type, listener);
}

/**
 * Gives an element the listeners that el gave to another, in place of its own.
 * @param {Element} element
 * @param {Element} source
 */
export function takeListeners(element, source) {
  for (const type of listeners.get(element)?.keys() ?? []) listen(element, type, () => {});
  for (const [type, listener] of listeners.get(source) ?? []) listen(element, type, listener);
}

/**
 * Replaces an element's content.
 * @param {Element} element
 * @param {...Content} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
}

/**
 * @param {Content} content
 * @returns {(Node | string)[]}
 */
export function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  return content == null || content === false ? [] : [content];
}

/**
 * Returns the address of a page of the console: #/section/name?query.
 * @param {string} section
 * @param {string} [name]
 * @param {Partial<Record<string, string>>} [query] empty parameters are left out
 */
export function href(section, name, query) {
  let address = `#/${section}`;
  if (name) address += `/${encodeURIComponent(name)}`;
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(query ?? {})) {
    if (value) parameters.set(key, value);
  }
  return parameters.size > 0 ? `${address}?${parameters}` : address;
}

/**
 * Links to a page of the console.
 * @param {Content} text
 * @param {Parameters<typeof href>} page
 */
export const link = (text, ...page) => el('a', { href: href(...page) }, text);

/** @param {Content} text */
export const code = text => el('code', null, text);

/** @param {Content} text */
export const faint = text => el('span', { class: 'faint' }, text);

/** @param {...Content} children */
export const row = (...children) => el('div', { class: 'row' }, children);

/** @param {number} n */
export const count = n => Number(n).toLocaleString('en');

/**
 * A small label for a state. The state is also the CSS class that colours it.
 * @param {string} state
 * @param {string} [text]
 */
export const badge = (state, text = state) => el('span', { class: `badge ${state}` }, text);

/**
 * A button that does not submit its form.
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {string} [className]
 */
export const button = (text, onclick, className) => el('button', { type: 'button', class: className, onclick }, text);

/**
 * A box with an optional title.
 * @param {string | null} title
 * @param {...Content} children
 */
export const card = (title, ...children) => el('section', { class: 'card' }, title && el('h2', null, title), children);

/**
 * A message that screen readers announce.
 * @param {'good' | 'warning' | 'error'} tone
 * @param {...Content} children
 */
export function notice(tone, ...children) {
  return el('p', { class: `notice ${tone}`, role: tone === 'good' ? 'status' : 'alert' }, children);
}

/**
 * Returns the text of something that was thrown.
 * @param {unknown} error
 */
export const reasonOf = error => error instanceof Error ? error.message : String(error);

/**
 * A notice for something that was thrown.
 * @param {unknown} error
 */
export const failure = error => notice('error', reasonOf(error));

/**
 * Shows an RFC 3339 time in UTC, to the second. It shows nothing if there is no time.
 * @param {string | undefined} text
 */
export function time(text) {
  if (!text) return null;
  const readable = text.replace('T', ' ').replace(/(\.\d+)?Z$/, ' UTC');
  return el('time', { datetime: text }, readable);
}

/**
 * A page's heading. It also sets the title of the browser's tab.
 * @param {string} text
 * @param {...Content} beside
 */
export function heading(text, ...beside) {
  document.title = `${text} · statestored`;
  return el('div', { class: 'row heading' }, el('h1', null, text), beside);
}

/**
 * @param {Content[]} cells
 * @param {string[]} [columns] the names of the columns, which label the cells on a phone
 * @param {string} [key] identifies the row for update
 */
function tableRow(cells, columns, key) {
  return el('tr', { 'data-key': key }, cells.map((cell, i) => el('td', { 'data-label': columns?.[i] }, cell)));
}

/**
 * A table. On a phone each row becomes a block of labelled lines, so that nothing is off the screen.
 * @param {string[]} columns the names of the columns
 * @param {Content[][]} rows
 * @param {string[]} [keys] identify the rows for update
 */
export function table(columns, rows, keys) {
  const header = el('tr', null, columns.map(name => el('th', { scope: 'col' }, name)));
  const body = rows.map((cells, i) => tableRow(cells, columns, keys?.[i]));
  return el('table', { class: 'listing' }, el('thead', null, header), el('tbody', null, body));
}

/**
 * A table of names and values. It leaves out the names that have no value.
 * @param {[name: string, value: Content][]} pairs
 */
export function facts(pairs) {
  const rows = pairs
    .filter(([, value]) => value)
    .map(([name, value]) => el('tr', null, el('th', { scope: 'row' }, name), el('td', null, value)));
  return el('table', { class: 'facts' }, el('tbody', null, rows));
}

/** Attributes for text that is not prose. */
export const verbatim = { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };

/**
 * @param {string} id
 * @param {string | number | undefined} value
 * @param {Attributes} [attributes]
 */
export const textInput = (id, value, attributes) => el('input', { id, value, ...verbatim, ...attributes });

/**
 * A form's control with its label above it, and an optional hint below.
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Content} [hint]
 */
export function field(label, control, hint) {
  return el('label', { class: 'field' }, el('span', null, label), control, hint && el('small', null, hint));
}

/**
 * What a card says in place of a list that is empty.
 * @param {...Content} children
 */
export const empty = (...children) => el('p', { class: 'empty' }, children);

/**
 * Makes a listener for a form's submit event, which runs action instead of loading a new page.
 * @param {() => unknown} action
 * @returns {(event: Event) => void}
 */
export function submitting(action) {
  return event => {
    event.preventDefault();
    action();
  };
}
