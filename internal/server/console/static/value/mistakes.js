// Shows what is wrong with an edited value, each mistake at its field.
import { el } from '../shell/dom.js';

/** @import { ProblemBody } from '../shell/api.js' */

/**
 * @typedef {object} Mistake
 * @property {string} path of the part that is wrong; empty for the whole value
 * @property {string} message
 * @property {HTMLElement} [input] is marked in place of the input that the path names
 */

/** Gives each note an id of its own. */
let noteCount = 0;

/**
 * Returns the mistake that the server has found in a value, or undefined if its problem is about something else.
 * @param {ProblemBody} problem
 * @returns {Mistake | undefined}
 */
export function mistakeOf({ code, detail, field = '' }) {
  if (code === 'invalid_payload') return { path: field, message: detail.replace(/^invalid payload: /, '') };
  if (code !== 'rule_violated') return undefined;
  // The detail quotes the rule. A rule that names just one field is about that field.
  const paths = new Set(detail.match(/(?<=\bvalue\.)\w+(\.\w+)*/g));
  return { path: paths.size === 1 ? [...paths][0] : '', message: detail };
}

/**
 * Shows each mistake in the innermost slot that its path leads to, and moves the focus to the first.
 * @param {HTMLElement} root holds the slots
 * @param {Mistake[]} mistakes
 */
export function showMistakes(root, mistakes) {
  clearMistakes(root);
  const slots = [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll('.slot[data-path]'))];
  const places = mistakes.map(({ path, message, input }) => {
    const slot = input?.closest('.slot') ?? slots.findLast(slot => isWithin(path, slot.dataset.path ?? '')) ?? root;
    const isExact = slot.getAttribute('data-path') === path;
    const text = isExact ? message.replace(`field ${path}: `, '') : message;
    const note = el('p', { id: `mistake-${noteCount++}`, class: 'mistake', role: 'alert', tabindex: -1 }, text);
    const marked = input ?? slot.querySelector(`[name="${CSS.escape(slot.getAttribute('data-path') ?? '')}"]`);
    (slot.querySelector('.content') ?? slot).append(note);
    marked?.setAttribute('aria-invalid', 'true');
    marked?.setAttribute('aria-describedby', note.id);
    return { note, focused: marked instanceof HTMLElement ? marked : note };
  });
  places[0]?.focused.focus();
  places[0]?.note.scrollIntoView({ block: 'nearest' });
}

/** @param {Element} root */
export function clearMistakes(root) {
  for (const note of root.querySelectorAll('.mistake')) note.remove();
  for (const input of root.querySelectorAll('[aria-invalid]')) {
    input.removeAttribute('aria-invalid');
    input.removeAttribute('aria-describedby');
  }
}

/**
 * @param {string} path
 * @param {string} outer
 */
const isWithin = (path, outer) => !outer || `${path}.`.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);
