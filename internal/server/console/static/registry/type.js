// A type's page. The query's view chooses between its versions, a change of its schema, and a migration.
import { get, getExact } from '../shell/api.js';
import { el, faint, heading, href, link, notice } from '../shell/dom.js';
import { format } from '../shell/json.js';
import { differencesCard } from './differences.js';
import { tabs, takeOutcome } from './parts.js';
import { schemaCard } from './schemaform.js';
import { upgradeView } from './upgrade.js';
import { majorsCard, usageCard, versionsCard } from './versions.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Type, Usage } from './model.js' */

const views = [
  { name: '', text: 'Versions', show: versionsView },
  { name: 'change', text: 'Try a change', show: changeView },
  { name: 'migration', text: 'Migration', show: upgradeView },
];

/** @param {Visit} visit */
export async function typePage(visit) {
  /** @type {Type} */
  const type = await get(['types', visit.name], {}, visit.signal);
  const current = views.find(({ name }) => name === visit.query.view) ?? views[0];
  return [
    heading(type.type,
      el('a', { class: 'end', href: href('values', '', { type: type.type }) }, 'Values'),
      link('Definitions', 'definitions', '', { type: type.type }),
      link('Events', 'events', '', { q: type.type })),
    tabs('Views of the type', views.map(view => ({
      text: view.text,
      address: href('types', visit.name, { view: view.name }),
      isCurrent: view === current,
    }))),
    takeOutcome(),
    await current.show(visit, type),
  ];
}

/** @param {Visit} visit */
function versionsView(visit) {
  return visit.live(async () => {
    /** @type {[Type, Usage]} */
    const [type, usage] = await Promise.all([
      get(['types', visit.name], {}, visit.signal),
      get(['types', visit.name, 'usage'], {}, visit.signal),
    ]);
    return [
      type.majors.filter(({ status }) => status === 'pending').map(({ major, waiting_for }) => notice('warning',
        `Major ${major} takes no writes until ${waiting_for?.join(', ')} can read it. `,
        link('Follow the migration', 'types', visit.name, { view: 'migration', new: String(major) }), '.')),
      el('div', { class: 'columns' }, usageCard(type, usage), majorsCard(type)),
      versionsCard(type),
      await differencesCard(visit, type),
    ];
  });
}

/**
 * @param {Visit} visit
 * @param {Type} type
 */
async function changeView(visit, type) {
  const start = visit.query.start ?? type.versions[type.versions.length - 1].version;
  // The schema is read exactly, because a field's default may be a long.
  const answer = await getExact(['types', type.type, 'versions', start], {}, visit.signal);
  const policy = faint(`This is your draft, or else ${start}. A minor must have ${type.compatibility} compatibility.`);
  return schemaCard(visit, format(answer.get('schema')), type, policy);
}
