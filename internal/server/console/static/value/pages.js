// The pages about one value.
import { topicPage } from './topic.js';

/** @type {import('../shell/router.js').Pages} */
export const valuePages = {
  'values/*': topicPage,
};
