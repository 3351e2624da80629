// A breaking change, followed to its end in four steps: conversions, consumers, migration and retirement.
import { get } from '../shell/api.js';
import { badge, card, el, empty, href, link } from '../shell/dom.js';
import { update } from '../shell/update.js';
import { majorOf } from '../shell/version.js';
import { conversionForm } from './conversionform.js';
import { consumersStep, retirementStep } from './majors.js';
import { migrationForm } from './migrationform.js';
import { counted, menu, tabs } from './parts.js';

/** @import { Content } from '../shell/dom.js' */
/** @import { Visit } from '../shell/visit.js' */
/** @import { Conversion, Type, Upgrade, Usage } from './model.js' */

/**
 * The query's old and new choose the majors, which are the last two by default.
 * With direction=back, the conversion that is shown is the one from the new major to the old one.
 * @param {Visit} visit
 * @param {Type} type
 */
export async function upgradeView(visit, type) {
  const majors = type.majors.map(({ major }) => major);
  if (majors.length < 2) {
    return card(null, empty('This type has one major, so there is nothing to migrate. A breaking change starts with ',
      link('a new schema', 'types', visit.name, { view: 'change' }), '.'));
  }
  const to = majors.find(major => major === Number(visit.query.new)) ?? majors[majors.length - 1];
  const others = majors.filter(major => major !== to);
  const from = others.find(major => major === Number(visit.query.old))
    ?? others.findLast(major => major < to)
    ?? others[0];

  /** @param {Record<string, string>} changes */
  const addressWith = changes => href('types', visit.name, { ...visit.query, ...changes });
  /** @param {Record<string, string>} changes */
  function go(changes) {
    majorMenus.reset(); // The user may yet stay on this page, whose buttons act on the majors that it was opened for.
    location.assign(addressWith(changes));
  }
  const majorMenus = el('form', { class: 'row' },
    menu('old-major', 'From major', others.map(String), String(from), major => go({ old: major })),
    menu('new-major', 'to major', majors.map(String), String(to), major => go({ new: major })));

  const isBack = visit.query.direction === 'back';
  const directions = tabs('Direction of the conversion', [
    { text: `v${from} to v${to}`, address: addressWith({ direction: '' }), isCurrent: !isBack },
    { text: `v${to} to v${from}`, address: addressWith({ direction: 'back' }), isCurrent: isBack },
  ]);
  const conversion = await conversionForm(visit, type.type, isBack ? to : from, isBack ? from : to);
  const migration = migrationForm(visit, conversion.hasEdits);
  const steps = {
    conversions: step('1. Conversions', directions, conversion.elements),
    consumers: step('2. Consumers'),
    migration: step('3. Stored values', migration.element),
    retirement: step('4. Retirement'),
  };

  async function refresh() {
    const upgrade = await loadUpgrade(visit, type.type, from, to);
    const { valuesLeft } = upgrade;
    steps.conversions.show(hasConversion(upgrade, from, to), conversionsSummary(upgrade));
    steps.consumers.show(upgrade.to.status === 'active', consumersStep(visit, upgrade));
    steps.migration.show(valuesLeft === 0, el('p', null, 'Still in ',
      link(`v${from}`, 'values', '', { type: `${type.type}_v${from}` }), `: ${counted(valuesLeft, 'value')}.`));
    steps.retirement.show(upgrade.from.status === 'retired', retirementStep(visit, upgrade));
    migration.show(upgrade);
  }
  await refresh();
  visit.every(refresh);

  return [majorMenus, Object.values(steps).map(({ element }) => element)];
}

/**
 * A card for one step. show replaces its state and its summary, and leaves its form alone.
 * @param {string} title
 * @param {...Content} form
 */
function step(title, ...form) {
  const live = el('div');
  return {
    element: card(null, live, form),
    /**
     * @param {boolean} isDone
     * @param {Content} summary
     */
    show(isDone, summary) {
      const state = isDone ? badge('good', 'done') : badge('pending', 'to do');
      update(live, el('div', { class: 'row card-title' }, el('h2', null, title), state), summary);
    },
  };
}

/**
 * @param {Visit} visit
 * @param {string} name
 * @param {number} fromMajor
 * @param {number} toMajor
 * @returns {Promise<Upgrade>}
 */
async function loadUpgrade({ signal }, name, fromMajor, toMajor) {
  /** @type {[Type, Usage, {conversions: Conversion[]}]} */
  const [type, usage, { conversions }] = await Promise.all([
    get(['types', name], {}, signal),
    get(['types', name, 'usage'], {}, signal),
    get(['types', name, 'conversions'], {}, signal),
  ]);
  const [from] = type.majors.filter(({ major }) => major === fromMajor);
  const [to] = type.majors.filter(({ major }) => major === toMajor);
  const valuesLeft = usage.fingerprints
    .filter(({ version }) => majorOf(version) === fromMajor)
    .reduce((sum, { values }) => sum + values, 0);
  return { type, from, to, valuesLeft, conversions };
}

/**
 * @param {Upgrade} upgrade
 * @param {number} from
 * @param {number} to
 */
const hasConversion = ({ conversions }, from, to) => conversions.some(c => c.from === from && c.to === to);

/** @param {Upgrade} upgrade */
function conversionsSummary(upgrade) {
  const from = upgrade.from.major;
  const to = upgrade.to.major;
  const state = (/** @type {boolean} */ exists) => el('strong', null, exists ? 'registered' : 'not registered');
  return el('p', null,
    `The conversion to v${to} serves new readers and the migration, and is `, state(hasConversion(upgrade, from, to)),
    `. The one back to v${from} serves old readers, and is `, state(hasConversion(upgrade, to, from)), '.');
}
