// Shows the page that the URL's fragment names, #/section/name?query, or the sign-in form while a token is needed.
import { confirmAction } from './actions.js';
import { button, el, empty, failure, fill, heading, href, link, row } from './dom.js';
import { clearMessages } from './messages.js';
import { session } from './session.js';
import { forgetUser, identify, signInPage } from './signin.js';
import { Visit } from './visit.js';

/** @import { Content } from './dom.js' */

/**
 * Pages by their address. The key "types" is for #/types, and "types/*" is for #/types/NAME.
 * @typedef {Record<string, (visit: Visit) => Content | Promise<Content>>} Pages
 */

/** @typedef {(pane: HTMLElement, section: string, visit: Visit) => void} Sidebar fills or hides the pane at the side */

const main = /** @type {HTMLElement} */ (document.querySelector('main'));
const sidePane = /** @type {HTMLElement} */ (document.querySelector('aside'));
const navigation = /** @type {HTMLElement} */ (document.querySelector('nav'));

/** @type {Pages} */
let pages = {};
/** @type {Sidebar} */
let showSidebar;
/** @type {Visit | null} */
let current = null;
let isSigningIn = false;

/**
 * @param {Pages} allPages
 * @param {Sidebar} sidebar
 */
export function startRouter(allPages, sidebar) {
  pages = allPages;
  showSidebar = sidebar;
  addEventListener('hashchange', navigate);
  addEventListener('unauthenticated', event => showSignIn(/** @type {CustomEvent<Error>} */ (event).detail));
  addEventListener('beforeunload', event => {
    if (current?.hasUnsavedEdits) event.preventDefault();
  });
  document.getElementById('skip')?.addEventListener('click', () => main.focus());
  showPage();
}

const mayDiscardEdits = () => confirmAction('Leave without saving?', 'Leave', 'Your edits on this page are not saved.');

/** Follows a change of the address. */
async function navigate() {
  if (current?.hasUnsavedEdits) {
    // The address has changed already. Go on to the old one, so that going back reaches the new one.
    history.pushState(null, '', current.address);
    if (document.querySelector('dialog') || !await mayDiscardEdits()) return;
    leavePage();
    history.back();
    return;
  }
  scrollTo(0, 0);
  showPage();
}

function leavePage() {
  current?.end();
  current = null;
  clearMessages();
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

function visitOfAddress() {
  const [, section, escapedName, search] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  let name = escapedName;
  try {
    name = decodeURIComponent(escapedName);
  } catch {
    // A stray % stays as it is, and the page reports the name as unknown.
  }
  return new Visit(section || 'overview', name, Object.fromEntries(new URLSearchParams(search)), showPage);
}

async function showPage() {
  if (isSigningIn) return;
  leavePage();
  const visit = visitOfAddress();
  current = visit;
  for (const a of navigation.querySelectorAll('a')) a.ariaCurrent = a.hash === href(visit.section) ? 'page' : null;

  const focused = document.activeElement;
  const hadFocus = focused && main.contains(focused);
  fill(main, el('p', { class: 'loading', role: 'status' }, 'Waiting for the server…'));
  const content = await contentOf(visit);
  if (visit.signal.aborted) return;
  fill(main, content);
  // The focus moves to the new element with the same id, if there is one.
  if (hadFocus && document.activeElement === document.body) {
    (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
  }
}

/** @param {Visit} visit */
async function contentOf(visit) {
  const key = visit.name ? `${visit.section}/*` : visit.section;
  try {
    if (!session.user) await identify(signOut);
    visit.signal.throwIfAborted();
    showSidebar(sidePane, visit.section, visit);
    if (Object.hasOwn(pages, key)) return await pages[key](visit);
    return [heading('No such page'), empty('Start from the ', link('overview', 'overview'), '.')];
  } catch (error) {
    if (visit.signal.aborted) return null;
    return [heading('Cannot show this'), failure(error), row(button('Try again', showPage))];
  }
}

async function signOut() {
  if (current?.hasUnsavedEdits && !await mayDiscardEdits()) return;
  sessionStorage.clear();
  showSignIn(null);
}

/** @param {Error | null} problem why the server wants a token */
function showSignIn(problem) {
  if (isSigningIn) return;
  const refusal = session.token ? problem : null;
  leavePage();
  forgetUser();
  setSigningIn(true);
  sidePane.hidden = true;
  fill(sidePane);
  fill(main, signInPage(refusal, async () => {
    await identify(signOut);
    setSigningIn(false);
    showPage();
  }));
  document.getElementById('token')?.focus();
}

/** @param {boolean} value */
function setSigningIn(value) {
  isSigningIn = value;
  document.body.classList.toggle('signing-in', value);
}
