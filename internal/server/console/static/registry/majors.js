// The steps of a migration that change a major's status: acknowledging the new major, and retiring the old one.
import { actionButton, confirmAction } from '../shell/actions.js';
import { problemOf, send } from '../shell/api.js';
import { badge, el, empty, link, row, table } from '../shell/dom.js';
import { may, session } from '../shell/session.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Upgrade } from './model.js' */

/**
 * @param {Visit} visit
 * @param {Upgrade} upgrade
 */
export function consumersStep(visit, { type, to }) {
  const consumers = [...new Set(type.majors.flatMap(major => [major.read_by ?? [], major.waiting_for ?? []].flat()))];
  consumers.sort();

  /**
   * @param {string} consumer
   * @param {boolean} isReady
   */
  async function toggle(consumer, isReady) {
    const agreed = isReady
      ? await confirmAction(`Withdraw v${to.major} for ${consumer}?`, 'Withdraw',
        `Writes in v${to.major} are then refused, until ${consumer} acknowledges it again.`)
      : await confirmAction(`Acknowledge v${to.major} for ${consumer}?`, 'Acknowledge',
        `This says that ${consumer} can read v${to.major}, by itself or through a conversion.`);
    if (!agreed) return;
    const path = ['types', type.type, 'majors', String(to.major), 'acknowledgements', consumer];
    await send(isReady ? 'DELETE' : 'PUT', path);
    visit.refresh();
  }

  const rows = consumers.map(consumer => {
    const isReady = to.read_by?.includes(consumer) ?? false;
    const mayAct = may('admin') || session.user?.identity === consumer;
    return [
      link(consumer, 'definitions', '', { consumer }),
      isReady ? badge('good', 'acknowledged') : badge('pending', 'waiting'),
      mayAct && actionButton(isReady ? 'Withdraw' : 'Acknowledge', () => toggle(consumer, isReady)),
    ];
  });
  return [
    el('p', null, `v${to.major} is ${to.status}`, to.status === 'active' ? '.' : ', and takes no writes.'),
    rows.length > 0
      ? table(['Consumer', `v${to.major}`, 'Action'], rows, consumers)
      : empty('No definition lists a consumer of this type.'),
    to.status === 'retired' && may('admin') && row(reactivateButton(visit, type.type, to.major)),
  ];
}

/**
 * @param {Visit} visit
 * @param {Upgrade} upgrade
 */
export function retirementStep(visit, upgrade) {
  const { type, from, to } = upgrade;
  const isRetired = from.status === 'retired';
  const effect = `puts in v${from.major} are ${fateOfPuts(upgrade)}`;
  // With a default major that takes no writes, every JSON put that names no version would be refused.
  const canBeDefault = to.status === 'active' && type.default_major !== to.major;

  async function retire() {
    if (!await confirmAction(`Retire v${from.major}?`, 'Retire', `From then on, ${effect}.`)) return;
    try {
      await setStatus(visit, type.type, from.major, { status: 'retired' });
    } catch (error) {
      const problem = problemOf(error);
      if (problem?.code !== 'in_use') throw error;
      if (!await confirmAction(`v${from.major} is still in use`, 'Retire anyway', problem.detail)) return;
      await setStatus(visit, type.type, from.major, { status: 'retired', force: true });
    }
  }

  async function makeDefault() {
    const details = `A JSON put that names no version is then read as v${to.major}. `
      + 'Wait with this for as long as old publishers send such puts.';
    if (!await confirmAction(`Make v${to.major} the default major?`, 'Change', details)) return;
    await send('PUT', ['types', type.type, 'config'], { json: { default_major: to.major } });
    visit.refresh();
  }

  return [
    el('p', null,
      isRetired ? `v${from.major} is retired, and ${effect}. ` : `Once v${from.major} is retired, ${effect}. `,
      `A JSON put that names no version is read as v${type.default_major}.`),
    may('admin') && row(
      isRetired
        ? reactivateButton(visit, type.type, from.major)
        : actionButton(`Retire v${from.major}`, retire, { class: 'danger' }),
      canBeDefault && actionButton(`Make v${to.major} the default`, makeDefault)),
  ];
}

/**
 * Says what happens to a put in the old major once that is retired. The server follows the conversions that have
 * on_write through any retired majors, and converts the put only if they reach an active major.
 * @param {Upgrade} upgrade
 */
function fateOfPuts({ type, from, conversions }) {
  const statuses = new Map(type.majors.map(({ major, status }) => [major, status]));
  const onWrite = conversions.filter(({ on_write }) => on_write);
  const reached = new Set([from.major]);
  for (const major of reached) {
    for (const { to } of onWrite.filter(conversion => conversion.from === major && !reached.has(conversion.to))) {
      if (statuses.get(to) === 'active') return 'converted';
      if (statuses.get(to) === 'retired') reached.add(to);
    }
  }
  const hasConversion = onWrite.some(conversion => conversion.from === from.major);
  return hasConversion ? 'refused until their conversion leads to an active major' : 'refused';
}

/**
 * @param {Visit} visit
 * @param {string} type
 * @param {number} major
 */
function reactivateButton(visit, type, major) {
  return actionButton(`Reactivate v${major}`, () => setStatus(visit, type, major, { status: 'active' }));
}

/**
 * @param {Visit} visit
 * @param {string} type
 * @param {number} major
 * @param {{status: string, force?: boolean}} change
 */
async function setStatus(visit, type, major, change) {
  await send('PUT', ['types', type, 'majors', String(major), 'status'], { json: change });
  visit.refresh();
}
