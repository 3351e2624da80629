// The buttons that start and stop a migration, with its progress and its outcome.
import { actionButton, confirmAction } from '../shell/actions.js';
import { button, count, el, failure, faint, fill, notice, row } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { findings, Migration } from './migration.js';
import { counted } from './parts.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Upgrade } from './model.js' */

/**
 * Call show with the upgrade's state each time that it is loaded.
 * @param {Visit} visit
 * @param {() => boolean} hasConversionEdits whether the page shows a conversion that is not the registered one
 */
export function migrationForm(visit, hasConversionEdits) {
  /** @type {Upgrade} */
  let upgrade;
  let isRunning = false;
  let isStopped = false;
  /** @type {string | null} the conversions that the report's dry run has tried; null if it shows no dry run */
  let triedConversions = null;
  visit.guard(() => isRunning); // The page drives the migration, so leaving it stops the migration.

  const tryButton = actionButton('Dry run', () => run(true));
  const migrateButton = actionButton('Migrate', confirmAndRun, { class: 'primary' });
  const stopButton = button('Stop', () => { isStopped = true; });
  stopButton.hidden = true;
  const report = el('div', { id: 'migration-report' });

  const editsWarning = () => hasConversionEdits()
    && notice('warning', 'Your edits of the conversion are not registered, so they are not used here.');

  async function confirmAndRun() {
    const { valuesLeft, to } = upgrade;
    const details = 'Each value gets a new revision, so watchers and subscriptions see it. '
      + 'Whatever the conversion drops is lost.';
    const question = `Rewrite ${counted(valuesLeft, 'value')} in v${to.major}?`;
    if (!isRunning && await confirmAction(question, 'Rewrite', [details, editsWarning()])) await run(false);
  }

  /** @param {boolean} dryRun */
  async function run(dryRun) {
    if (isRunning) return;
    const { type, from, to, valuesLeft, conversions } = upgrade;
    const migration = new Migration({ type: type.type, from: from.major, to: to.major, dryRun });
    isRunning = true;
    isStopped = false;
    triedConversions = dryRun ? JSON.stringify(conversions) : null;
    stopButton.hidden = false;
    try {
      while (!migration.isComplete && !isStopped && !visit.signal.aborted) {
        fill(report, progress(migration.valuesSeen, valuesLeft));
        await migration.step();
      }
      fill(report, dryRun && editsWarning(), outcome(migration), findings(migration));
    } catch (error) {
      fill(report, failure(error), migration.valuesSeen > 0 && outcome(migration), findings(migration));
    }
    isRunning = false;
    if (document.activeElement === stopButton) tryButton.focus();
    stopButton.hidden = true;
    visit.refresh();
  }

  return {
    element: may('admin') && el('div', null, row(tryButton, migrateButton, stopButton), report),
    /** @param {Upgrade} latest */
    show(latest) {
      upgrade = latest;
      if (!isRunning && triedConversions && triedConversions !== JSON.stringify(latest.conversions)) fill(report);
      migrateButton.disabled = latest.to.status !== 'active';
      migrateButton.textContent = migrateButton.disabled ? `Migrate once v${latest.to.major} is active` : 'Migrate';
    },
  };
}

/**
 * @param {number} done
 * @param {number} expected can be too low, because old publishers go on writing
 */
function progress(done, expected) {
  const total = Math.max(done, expected);
  return el('p', null,
    el('progress', { value: done, max: total || 1, 'aria-label': 'Progress' }),
    `${count(done)} of ${counted(total, 'value')}. `, faint('Leaving this page stops it.'));
}

/** @param {Migration} migration */
function outcome({ migrated, failed, isComplete, options }) {
  return notice(failed === 0 && isComplete ? 'good' : 'warning',
    `${options.dryRun ? 'Would migrate' : 'Migrated'} ${counted(migrated, 'value')} to v${options.to}.`,
    failed > 0 && ` ${counted(failed, 'value')} cannot be migrated.`,
    !isComplete && ' It stopped before the end, and is safe to start again.');
}
