// Buttons and forms that change something: they show progress, run once at a time, and report what they throw.
import { el } from './dom.js';
import { clearMessage, showError } from './messages.js';

/** @import { Attributes, Content } from './dom.js' */

/**
 * Runs an action while a control shows progress. It does nothing if the control is busy already. The control is not
 * disabled, because it would then lose the focus.
 * @param {Element} control
 * @param {() => unknown} action
 */
async function whileBusy(control, action) {
  if (control.ariaBusy === 'true') return;
  control.ariaBusy = 'true';
  clearMessage('error');
  try {
    await action();
  } catch (error) {
    showError(error);
  } finally {
    control.ariaBusy = null;
  }
}

/**
 * A button that runs an action with whileBusy.
 * @param {Content} text
 * @param {() => unknown} action
 * @param {Attributes} [attributes] such as the class primary, danger or quiet
 */
export function actionButton(text, action, attributes) {
  const onclick = (/** @type {MouseEvent} */ event) => {
    // The first click of a double click may have finished already, and moved another row's button under the pointer.
    if (event.detail <= 1) whileBusy(/** @type {Element} */ (event.currentTarget), action);
  };
  return el('button', { type: 'button', ...attributes, onclick }, text);
}

/**
 * A form that runs an action with whileBusy when it is submitted. Its submit button shows the progress.
 * @param {() => unknown} action
 * @param {...Content} children
 */
export function actionForm(action, ...children) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    whileBusy(form.querySelector('button:not([type=button])') ?? form, action);
  };
  return el('form', { onsubmit }, children);
}

/**
 * Asks a question in a modal dialog, and resolves to whether the user agreed. Cancel has the focus.
 * @param {string} question
 * @param {string} verb the label of the button that agrees, such as "Delete"
 * @param {Content} [details]
 * @returns {Promise<boolean>}
 */
export function confirmAction(question, verb, details) {
  // The second click of a double click on the button that asked must not answer.
  const answer = (/** @type {string} */ value) => (/** @type {MouseEvent} */ event) => {
    if (event.detail <= 1) dialog.close(value);
  };
  const dialog = el('dialog', { 'aria-labelledby': 'question' },
    el('h2', { id: 'question' }, question),
    details && el('div', null, details),
    el('div', { class: 'row' },
      el('button', { type: 'button', autofocus: true, onclick: answer('no') }, 'Cancel'),
      el('button', { type: 'button', class: 'primary danger', onclick: answer('yes') }, verb)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'yes');
  }));
}
