// Signing in and out, and the corner of the header that says who is signed in.
import { actionForm } from './actions.js';
import { get, problemOf } from './api.js';
import { button, card, code, el, failure, field, fill, heading, row } from './dom.js';
import { session } from './session.js';

const account = /** @type {HTMLElement} */ (document.getElementById('account'));

/**
 * Asks the server whose token the session has, and shows the answer in the header. It throws if the token is refused.
 * @param {() => void} onSignOut
 */
export async function identify(onSignOut) {
  /** @type {import('./session.js').User} */
  const user = await get(['whoami']);
  session.user = user;
  if (!user.identity) return;
  const tenant = user.tenant !== 'default' && ` in ${user.tenant}`;
  fill(account,
    el('span', { title: `Scopes: ${user.scopes.join(', ')}` },
      el('span', { class: 'wide-only faint' }, 'Signed in as '), el('strong', null, user.identity), tenant),
    button('Sign out', onSignOut, 'quiet'));
}

/** Forgets the token and the user. Drafts stay, for when the same user signs in again. */
export function forgetUser() {
  session.token = null;
  session.user = null;
  fill(account);
}

/**
 * The form that takes a token. It stays until the server has accepted one.
 * @param {Error | null} refusal why the last token is no longer good
 * @param {() => Promise<void>} onToken is called when the session has the new token, and throws if it is refused
 */
export function signInPage(refusal, onToken) {
  const printableASCII = '\\s*[!-~]+\\s*';
  const input = el('input', {
    id: 'token', type: 'password', required: true, autocomplete: 'off', pattern: printableASCII,
  });
  const verdict = el('div', null, refusal && failure(refusal));

  async function signIn() {
    session.token = input.value.trim();
    try {
      await onToken();
    } catch (error) {
      session.token = null;
      fill(verdict, failure(error));
      if (problemOf(error)?.code === 'unauthenticated') input.select();
    }
  }

  const hint = ['It stays in this tab. An operator makes one with ', code('statestored token new'), '.'];
  const form = actionForm(signIn,
    field('Bearer token', input, hint),
    row(el('button', { class: 'primary' }, 'Sign in')));
  return el('div', { class: 'sign-in stack' }, heading('Sign in'), card(null, verdict, form));
}
