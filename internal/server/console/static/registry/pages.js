// The pages about types, definitions, subscriptions and events.
import { definitionPage } from './definition.js';
import { editDefinitionPage, newDefinitionPage } from './definitionform.js';
import { definitionsPage } from './definitions.js';
import { eventsPage } from './events.js';
import { editSubscriptionPage, newSubscriptionPage } from './subscriptionform.js';
import { subscriptionPage, subscriptionsPage } from './subscriptions.js';
import { typePage } from './type.js';
import { newTypePage, typesPage } from './types.js';

/** @type {import('../shell/router.js').Pages} */
export const registryPages = {
  types: visit => visit.query.view === 'new' ? newTypePage(visit) : typesPage(visit),
  'types/*': typePage,
  definitions: visit => visit.query.view === 'new' ? newDefinitionPage(visit) : definitionsPage(visit),
  'definitions/*': visit => visit.query.view === 'edit' ? editDefinitionPage(visit) : definitionPage(visit),
  subscriptions: visit => visit.query.view === 'new' ? newSubscriptionPage(visit) : subscriptionsPage(visit),
  'subscriptions/*': visit => visit.query.view === 'edit' ? editSubscriptionPage(visit) : subscriptionPage(visit),
  events: eventsPage,
};
