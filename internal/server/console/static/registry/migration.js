// Rewrites the stored values of one major in another, step by step, or tries that without writing.
import { request, url } from '../shell/api.js';
import { code, count, el, empty, link, table } from '../shell/dom.js';
import { format, parseObject } from '../shell/json.js';

/** @import { ApiObject } from '../shell/json.js' */

const stepTimeoutMs = 60_000;
const maxSamples = 5;
const maxFailuresShown = 50;

/** One pass over the stored values of a major. */
export class Migration {
  migrated = 0;
  failed = 0;
  isComplete = false;
  /** @type {ApiObject[]} the first values that failed */
  failures = [];
  /** @type {ApiObject[]} the first values of a dry run, before and after */
  samples = [];
  /** @type {string | undefined} */
  #cursor;

  /** @param {{type: string, from: number, to: number, dryRun: boolean, body?: string}} options */
  constructor(options) {
    this.options = options;
  }

  get valuesSeen() {
    return this.migrated + this.failed;
  }

  async step() {
    const { type, from, to, dryRun, body } = this.options;
    const target = url(['types', `${type}_v${from}`, 'migrate'], { to, dry_run: dryRun, cursor: this.#cursor });
    const response = await request(target, { method: 'POST', body, timeoutMs: stepTimeoutMs });
    const answer = parseObject(await response.text());
    const failures = answer.get('failed') ?? [];
    this.migrated += Number(answer.get('migrated'));
    this.failed += failures.length;
    this.failures = [...this.failures, ...failures].slice(0, maxFailuresShown);
    this.samples = [...this.samples, ...answer.get('samples') ?? []].slice(0, maxSamples);
    this.#cursor = answer.get('next');
    this.isComplete = !this.#cursor;
  }
}

/**
 * Shows the values that a migration has failed on, and its samples.
 * @param {Migration} migration
 */
export function findings({ failed, failures, samples }) {
  const topicOf = (/** @type {ApiObject} */ item) => link(code(item.get('topic')), 'values', item.get('topic'));
  const failureRows = failures.map(item => [topicOf(item), item.get('problem').get('detail')]);
  const sampleRows = samples.map(item =>
    [topicOf(item), el('pre', null, format(item.get('before'))), el('pre', null, format(item.get('after')))]);
  return [
    failed > 0 && table(['Topic', 'Why it fails'], failureRows),
    failed > failures.length && empty(`These are the first ${failures.length} of ${count(failed)}.`),
    samples.length > 0 && table(['Topic', 'Before', 'After'], sampleRows),
  ];
}
