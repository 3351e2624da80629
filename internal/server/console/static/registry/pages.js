// The pages about types, definitions, subscriptions and events.
import { definitionsPage } from './definitions.js';
import { eventsPage } from './events.js';
import { subscriptionsPage } from './subscriptions.js';
import { typesPage } from './types.js';

/** @type {import('../shell/router.js').Pages} */
export const registryPages = {
  types: typesPage,
  'types/*': typesPage,
  definitions: definitionsPage,
  subscriptions: subscriptionsPage,
  'subscriptions/*': subscriptionsPage,
  events: eventsPage,
};
