// The pages about many values at once.
import { fingerprintPage } from './fingerprint.js';
import { overviewPage } from './overview.js';
import { searchPage } from './search.js';
import { valuesPage } from './values.js';

export { showTree as showSidebar } from './tree.js';

/** @type {import('../shell/router.js').Pages} */
export const fleetPages = {
  overview: overviewPage,
  values: valuesPage,
  search: searchPage,
  'fingerprint/*': fingerprintPage,
};
