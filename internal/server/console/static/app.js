// The entry point. It hands the pages to the router.
import { fleetPages, showSidebar } from './fleet/pages.js';
import { registryPages } from './registry/pages.js';
import { startRouter } from './shell/router.js';
import { valuePages } from './value/pages.js';

startRouter({ ...fleetPages, ...valuePages, ...registryPages }, showSidebar);
