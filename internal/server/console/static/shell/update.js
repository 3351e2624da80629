// Changes a part of the page in place, so that the user's text selection, focus and scroll position survive.
import { flatten, takeListeners } from './dom.js';

/** @import { Content } from './dom.js' */

/**
 * Like fill, but keeps each node that the new content has too, and changes only what differs.
 *
 * Children are matched by their data-key if they have one, and otherwise in order. Give a key to each row that can come
 * or go. A kept element takes over the new element's listeners, so a listener must reach its element through the
 * event, not through a variable. An element that is a child already can be passed again, and stays as it is.
 * @param {Element} element
 * @param {...Content} children
 */
export function update(element, ...children) {
  const wanted = flatten(children).map(child => typeof child === 'string' ? new Text(child) : child);
  const passedAgain = new Set(wanted.filter(node => node.parentNode === element));
  const spare = Map.groupBy([...element.childNodes].filter(node => !passedAgain.has(node)), identityOf);
  const nodes = wanted.map(node => {
    const old = passedAgain.has(node) ? undefined : spare.get(identityOf(node))?.shift();
    if (old) copyInto(old, node);
    return old ?? node;
  });
  arrange(element, nodes);
}

/**
 * Makes nodes the children of an element, and leaves alone those that are in the right order already.
 * @param {Element} element
 * @param {Node[]} nodes
 */
function arrange(element, nodes) {
  const kept = new Set(nodes);
  for (const child of [...element.childNodes]) {
    if (!kept.has(child)) child.remove();
  }
  const focused = document.activeElement;
  let next = element.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
  // An element loses the focus when it is moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
function identityOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute('data-key') ?? ''}` : node.nodeName;
}

/** Attributes that the user's actions set: a button's progress, and whether a details element is open. */
const userState = new Set(['aria-busy', 'open']);

/**
 * @param {Node} old
 * @param {Node} model a node of the same kind, which may lose its children
 */
function copyInto(old, model) {
  if (!(old instanceof Element && model instanceof Element)) {
    if (old.nodeValue !== model.nodeValue) old.nodeValue = model.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (userState.has(name) || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === 'style' && old instanceof HTMLElement) old.style.cssText = value; // The policy allows only this.
    else old.setAttribute(name, value);
  }
  takeListeners(old, model);
  update(old, [...model.childNodes]);
}
