// The entity tree. A branch is loaded when it is opened, a page at a time.
//
// A topic is a link, and a branch is a button followed by a list while it is open. Both have their path in data-path.
import { get, problemOf } from '../shell/api.js';
import { button, el, faint, fill, href } from '../shell/dom.js';

/**
 * One segment below a branch. It can be both a topic and a branch.
 * @typedef {{segment: string, path: string, has_value?: boolean, has_children?: boolean}} Child
 */

/** @type {HTMLUListElement | null} */
let root = null;
let selectedTopic = '';

/** Makes the next showTree load the tree again, as it must when the token has changed. */
export function forgetTree() {
  root = null;
}

/**
 * Shows the tree, opened as far as a topic. A tree that is already shown is kept, unless it is empty.
 * @param {Element} pane
 * @param {string} topic may be ''
 */
export function showTree(pane, topic) {
  selectedTopic = topic;
  if (!root?.querySelector('button, a')) {
    root = el('ul', { class: 'tree', onkeydown: handleArrowKey });
    fill(pane, root);
    loadChildren(root, '');
  }
  revealSelected(root);
}

/**
 * Marks the selected topic in a list, and opens the branch that leads to it. Loading that branch reveals the next.
 * @param {HTMLElement} list
 */
function revealSelected(list) {
  for (const a of list.querySelectorAll('a')) a.ariaCurrent = a.dataset.path === selectedTopic ? 'page' : null;
  for (const toggle of list.querySelectorAll('button')) {
    if (toggle.ariaExpanded === 'false' && selectedTopic.startsWith(toggle.dataset.path + '.')) toggle.click();
  }
}

/**
 * Appends one page of a branch's children to its list, and returns the first new item. A failure is shown in the list.
 * @param {HTMLElement} list
 * @param {string} under the branch's path
 * @param {string} [cursor]
 * @returns {Promise<HTMLElement | undefined>}
 */
async function loadChildren(list, under, cursor) {
  try {
    /** @type {{children: Child[], next?: string}} */
    const { children, next } = await get(['tree'], { under, cursor });
    const items = [];
    for (const child of children) {
      if (child.has_value) items.push(topicItem(child));
      if (child.has_children) items.push(branchItem(child));
    }
    list.append(...items);
    if (next) list.append(moreItem(list, under, next));
    if (!list.children.length) list.append(el('li', null, faint('No topics yet')));

    revealSelected(list);
    const isOnlyChild = children.length === 1 && !next;
    const closedBranch = list.querySelector(':scope > li > [aria-expanded=false]');
    if (isOnlyChild && closedBranch instanceof HTMLElement) closedBranch.click();
    return items[0];
  } catch (error) {
    const isForbidden = problemOf(error)?.code === 'forbidden';
    list.append(el('li', null, faint(isForbidden ? 'Not yours to read' : 'Cannot be read')));
    return undefined;
  }
}

/** @param {Child} child */
function topicItem({ segment, path }) {
  return el('li', null, el('a', { href: href('values', path), 'data-path': path }, segment));
}

/** @param {Child} child */
function branchItem({ segment, path }) {
  const toggle = el('button', { 'aria-expanded': 'false', 'data-path': path }, segment);
  const item = el('li', null, toggle);
  toggle.addEventListener('click', () => {
    const isOpening = toggle.ariaExpanded === 'false';
    toggle.ariaExpanded = String(isOpening);
    if (isOpening) {
      const list = el('ul');
      item.append(list);
      loadChildren(list, path);
    } else {
      item.lastChild?.remove();
    }
  });
  return item;
}

/**
 * Makes the item that replaces itself with the next page of a list.
 * @param {HTMLElement} list
 * @param {string} under
 * @param {string} cursor
 */
function moreItem(list, under, cursor) {
  const item = el('li', null, button('More…', loadMore, 'faint'));
  async function loadMore() {
    item.remove();
    const firstNew = await loadChildren(list, under, cursor);
    focus(firstNew?.firstChild);
  }
  return item;
}

/** @param {Node | null | undefined} node */
function focus(node) {
  if (node instanceof HTMLElement) node.focus();
}

/**
 * Up and down move the focus. Right opens a branch. Left closes a branch, or else moves to the parent.
 * @param {KeyboardEvent} event
 */
function handleArrowKey(event) {
  const current = event.target;
  if (!root || !(current instanceof HTMLElement)) return;
  const focusable = [...root.querySelectorAll('a, button')];
  const index = focusable.indexOf(current);
  switch (event.key) {
    case 'ArrowDown':
      focus(focusable[index + 1]);
      break;
    case 'ArrowUp':
      focus(focusable[index - 1]);
      break;
    case 'ArrowRight':
      if (current.ariaExpanded === 'false') current.click();
      break;
    case 'ArrowLeft':
      if (current.ariaExpanded === 'true') current.click();
      else focus(current.closest('ul')?.previousSibling);
      break;
    default:
      return;
  }
  event.preventDefault();
}
