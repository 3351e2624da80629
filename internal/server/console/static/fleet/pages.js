// The pages about many values at once.
import { showTree } from './tree.js';
import { valuesPage } from './values.js';

/** @type {import('../shell/router.js').Pages} */
export const fleetPages = {
  overview: valuesPage,
  values: valuesPage,
};

/** @type {import('../shell/router.js').Sidebar} */
export function showSidebar(pane, section, visit) {
  pane.hidden = section !== 'values';
  if (!pane.hidden) showTree(pane, visit.name);
}
