// Builds the controls for a value of any type. Records, unions, arrays and maps hold the controls of their parts.
import { button, el, fill } from '../shell/dom.js';
import { inputFor, textInput } from './inputs.js';
import { elementPath, fieldPath, nameOf } from './paths.js';
import { describe, fieldsOf } from './schema.js';
import { branchOf, inUnion } from './shape.js';
import { fieldTemplate, template } from './template.js';

/** @import { Content } from '../shell/dom.js' */
/** @import { Json, JsonObject } from '../shell/json.js' */
/** @import { Mistake } from './mistakes.js' */
/** @import { Field, Type } from './schema.js' */

/**
 * @typedef {object} Control
 * @property {HTMLElement} element fires "input" when its value changes
 * @property {(path: string) => void} setPath names the inputs. It is called again when an index or a key changes.
 * @property {(mistakes: Mistake[]) => Json} read returns the value as it stands, and adds what is wrong with it
 */

/**
 * @param {Type} type
 * @param {Json} value must not be a misfit
 * @returns {Control}
 */
export function controlFor(type, value) {
  const fields = fieldsOf(type);
  if (fields) return recordControl(fields, /** @type {JsonObject} */ (value));
  if (type.kind === 'union') return unionControl(type, value);
  if (type.element) return collectionControl(type.element, /** @type {Json[] | JsonObject} */ (value));
  return inputFor(type, value);
}

/**
 * Puts a caption beside some content. Mistakes are shown below that content.
 * @param {Content} caption
 * @param {...Content} content
 */
export function slotElement(caption, ...content) {
  return el('div', { class: 'slot' },
    el('div', { class: 'caption' }, caption),
    el('div', { class: 'content' }, content));
}

/**
 * Puts a control in a slot, which shows the mistakes of the control's path.
 * @param {Content} caption
 * @param {Control} control
 * @param {Content} [below]
 * @returns {Control}
 */
export function slot(caption, control, below) {
  const element = slotElement(caption, control.element, below);
  return {
    element,
    read: control.read,
    setPath(path) {
      element.dataset.path = path;
      control.setPath(path);
    },
  };
}

/**
 * @param {Field[]} fields
 * @param {JsonObject} record
 * @returns {Control}
 */
function recordControl(fields, record) {
  const slots = fields.map(field => {
    const value = record.get(field.name);
    const control = controlFor(field.type, value === undefined ? fieldTemplate(field) : value);
    const doc = field.doc ?? field.type.doc;
    const caption = [el('b', null, field.name), el('small', null, describe(field.type))];
    return slot(caption, control, doc && el('small', null, doc));
  });
  return {
    element: el('div', { class: 'parts' }, slots.map(slot => slot.element)),
    read: mistakes => new Map(fields.map((field, i) => [field.name, slots[i].read(mistakes)])),
    setPath(path) {
      for (const [i, field] of fields.entries()) slots[i].setPath(fieldPath(path, field.name));
    },
  };
}

/**
 * A menu of branches, and the control of the chosen one. A branch keeps its edits while another is chosen.
 * @param {Type} union
 * @param {Json} value
 * @returns {Control}
 */
function unionControl(union, value) {
  const initial = branchOf(union, value);
  const names = union.branches.map(describe);
  const options = union.branches.map((branch, i) => {
    const hasNamesake = names.indexOf(names[i]) !== names.lastIndexOf(names[i]);
    return el('option', { selected: branch === initial?.branch }, hasNamesake ? branch.name ?? branch.kind : names[i]);
  });
  const select = el('select', { oninput: showBranch }, options);
  const holder = el('div');
  /** @type {Control[]} each is made when it is first chosen, because a type may contain itself */
  const controls = [];
  let ownPath = '';

  function chosen() {
    const index = select.selectedIndex;
    const branch = union.branches[index];
    controls[index] ??= controlFor(branch, branch === initial?.branch ? initial.value : template(branch));
    return { branch, control: controls[index] };
  }

  function showBranch() {
    const { control } = chosen();
    control.setPath(ownPath);
    fill(holder, control.element);
  }

  showBranch();
  return {
    element: el('div', { class: 'union' }, select, holder),
    read(mistakes) {
      const { branch, control } = chosen();
      return inUnion(union, branch, control.read(mistakes));
    },
    setPath(path) {
      ownPath = path;
      select.ariaLabel = `Type of ${nameOf(path)}`;
      chosen().control.setPath(path);
    },
  };
}

/**
 * The control of an array or a map: a row for each element, and a button that adds one.
 * @param {Type} elementType
 * @param {Json[] | JsonObject} collection
 * @returns {Control}
 */
function collectionControl(elementType, collection) {
  const isMap = collection instanceof Map;
  const rows = [...collection.entries()].map(([key, value]) => makeRow(String(key), value));
  const list = el('div', { class: 'parts' }, rows.map(row => row.slot.element));
  const addButton = button('Add', addRow);
  const element = el('div', { class: 'collection' }, list, addButton);
  let ownPath = '';

  /**
   * @param {string} keyText
   * @param {Json} value
   */
  function makeRow(keyText, value) {
    const key = isMap ? textInput(keyText) : null;
    key?.element.setAttribute('placeholder', 'key');
    key?.element.addEventListener('input', () => setPath(ownPath));
    const index = el('small');
    const removeButton = button('×', () => removeRow(row), 'quiet remove');
    const row = { key, index, removeButton, slot: slot(key?.element ?? index, controlFor(elementType, value)) };
    row.slot.element.classList.add(isMap ? 'entry' : 'item');
    row.slot.element.append(removeButton);
    return row;
  }

  function addRow() {
    const row = makeRow('', template(elementType));
    rows.push(row);
    list.append(row.slot.element);
    announceChange();
    /** @type {HTMLElement | null} */ (row.slot.element.querySelector('input, textarea, select, button'))?.focus();
  }

  /** @param {ReturnType<typeof makeRow>} row */
  function removeRow(row) {
    rows.splice(rows.indexOf(row), 1);
    row.slot.element.remove();
    announceChange();
    addButton.focus();
  }

  function announceChange() {
    setPath(ownPath);
    element.dispatchEvent(new Event('input', { bubbles: true }));
  }

  /** @param {ReturnType<typeof makeRow>} row */
  const keyOf = row => String(row.key?.read([]));

  /** @param {string} path */
  function setPath(path) {
    ownPath = path;
    addButton.ariaLabel = `Add to ${nameOf(path)}`;
    for (const [i, row] of rows.entries()) {
      const rowPath = elementPath(path, isMap ? keyOf(row) : i);
      row.slot.setPath(rowPath);
      row.key?.setPath(`Key ${i + 1} of ${nameOf(path)}`);
      row.index.textContent = String(i);
      row.removeButton.ariaLabel = `Remove ${rowPath}`;
    }
  }

  /** @param {Mistake[]} mistakes */
  function readMap(mistakes) {
    /** @type {JsonObject} */
    const map = new Map();
    for (const row of rows) {
      let key = keyOf(row);
      if (map.has(key)) {
        const message = `The key ${JSON.stringify(key)} is repeated.`;
        mistakes.push({ path: elementPath(ownPath, key), message, input: row.key?.element });
        key = Object(key); // A String object is a key of its own, so a draft keeps both entries.
      }
      map.set(key, row.slot.read(mistakes));
    }
    return map;
  }

  return { element, setPath, read: mistakes => isMap ? readMap(mistakes) : rows.map(row => row.slot.read(mistakes)) };
}
