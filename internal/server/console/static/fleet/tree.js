// The tree of topics beside the pages about values. The open branches are loaded again every few seconds.
//
// A topic is a link. A branch is a button and a link to its table, followed by a list while it is open.
import { get } from '../shell/api.js';
import { el, faint, fill, href, link } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { update } from '../shell/update.js';
import { unescapeID } from './ids.js';
import { compareKeys, naturalKey } from './order.js';

/** @import { Visit } from '../shell/visit.js' */

/**
 * One segment below a branch. It can be both a topic and a branch.
 * @typedef {{segment: string, path: string, has_value: boolean, has_children: boolean}} Child
 */

const maxChildren = 1000;
const refreshMs = 5000;
const phone = matchMedia('(max-width: 720px)');

const root = el('ul', { class: 'tree', onkeydown: handleArrowKey });
/** On a phone, the tree is folded away above the page. */
const drawer = el('details', { class: 'drawer' }, el('summary', null, 'Browse topics'), root);
phone.addEventListener('change', () => {
  drawer.open = !phone.matches;
});

/** @type {Map<string, {children: Child[], next?: string}>} what is known of each branch, by path; the root's is '' */
const branches = new Map();
/** @type {Map<string, boolean>} the branches that have been opened or closed; an only child is open by default */
const openness = new Map();
/** @type {Visit} */
let visit;

/** @type {import('../shell/router.js').Sidebar} */
export function showTree(pane, section, currentVisit) {
  pane.hidden = section !== 'values' || !may('read');
  if (pane.hidden) return;
  visit = currentVisit;
  if (drawer.parentNode !== pane) { // The router empties the pane when the user changes.
    branches.clear();
    openness.clear();
    fill(pane, drawer);
  }
  drawer.open = !phone.matches;

  const segments = (visit.name || visit.query.under || '').split('.');
  const depth = visit.name ? segments.length - 1 : segments.length;
  for (let n = 1; n <= depth; n++) openness.set(segments.slice(0, n).join('.'), true);
  draw();
  visit.every(refresh, refreshMs);
  visit.attempt(refresh);
}

async function refresh() {
  await load('', visit.signal);
  draw();
}

/**
 * Loads a branch, and the open branches below it.
 * @param {string} under
 * @param {AbortSignal} signal
 */
async function load(under, signal) {
  /** @type {{children: Child[], next?: string}} */
  const branch = await get(['tree'], { under, limit: maxChildren }, signal);
  const keys = new Map(branch.children.map(child => [child, naturalKey(unescapeID(child.segment))]));
  branch.children.sort((a, b) => compareKeys(keys.get(a) ?? '', keys.get(b) ?? ''));
  branches.set(under, branch);
  for (const { path, has_children } of branch.children) {
    if (branch.children.length === 1 && !openness.has(path)) openness.set(path, true);
    if (has_children && openness.get(path)) await load(path, signal);
  }
}

function draw() {
  update(root, items(''));
}

/**
 * @param {string} under
 * @returns {import('../shell/dom.js').Content}
 */
function items(under) {
  const branch = branches.get(under);
  if (!branch) return el('li', null, faint('Loading…'));
  if (branch.children.length === 0) return el('li', null, faint('No topics yet'));
  return [
    branch.children.map(child => [child.has_value && topicItem(child), child.has_children && branchItem(child)]),
    branch.next && el('li', null, link('More in the table…', 'values', '', { under })),
  ];
}

/** @param {Child} child */
function topicItem({ segment, path }) {
  const attributes = { class: 'node', href: href('values', path), 'aria-current': path === visit.name && 'page' };
  return el('li', { 'data-key': `topic ${path}` }, el('a', attributes, segment));
}

/** @param {Child} child */
function branchItem({ segment, path }) {
  const isOpen = openness.get(path) ?? false;
  const onclick = () => {
    openness.set(path, !isOpen);
    draw();
    if (!isOpen) visit.attempt(refresh);
  };
  const isCurrent = !visit.name && path === visit.query.under;
  return el('li', { 'data-key': `branch ${path}` },
    el('div', { class: 'branch', 'aria-current': isCurrent && 'page' },
      el('button', { type: 'button', class: 'node', 'aria-expanded': String(isOpen), onclick }, unescapeID(segment)),
      el('a', { href: href('values', '', { under: path }), 'aria-label': `Table of ${path}` }, 'table')),
    isOpen && el('ul', null, items(path)));
}

/** @param {Element | null | undefined} node */
function focus(node) {
  if (node instanceof HTMLElement) node.focus();
}

/**
 * Up and down move the focus. Right opens a branch. Left closes a branch, or else moves to the parent.
 * @param {KeyboardEvent} event
 */
function handleArrowKey(event) {
  if (!(event.target instanceof Element) || event.altKey) return;
  const current = event.target.closest('li')?.querySelector('.node');
  if (!(current instanceof HTMLElement)) return;
  const nodes = [...root.querySelectorAll('.node')];
  switch (event.key) {
    case 'ArrowDown':
      focus(nodes[nodes.indexOf(current) + 1]);
      break;
    case 'ArrowUp':
      focus(nodes[nodes.indexOf(current) - 1]);
      break;
    case 'ArrowRight':
      if (current.ariaExpanded === 'false') current.click();
      break;
    case 'ArrowLeft':
      if (current.ariaExpanded === 'true') current.click();
      else focus(current.closest('ul')?.closest('li')?.querySelector('.node'));
      break;
    default:
      return;
  }
  event.preventDefault();
}
