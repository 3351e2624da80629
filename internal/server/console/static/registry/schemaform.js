// The form in which a schema is tried, and then registered. Its text is kept as a draft until then.
import { actionButton, actionForm, confirmAction } from '../shell/actions.js';
import { problemOf, request, send, url } from '../shell/api.js';
import { button, card, el, fill, href, notice, row, verbatim } from '../shell/dom.js';
import { draft, may } from '../shell/session.js';
import { goWithOutcome, refusal, warningNotices } from './parts.js';

/** @import { Content } from '../shell/dom.js' */
/** @import { Visit } from '../shell/visit.js' */
/** @import { Type, Warning } from './model.js' */

/**
 * What registering a schema does.
 * @typedef {object} Registration
 * @property {string} type
 * @property {string} version
 * @property {string} compatibility
 * @property {string[]} [waiting_for]
 * @property {{type: string, version: string}[]} [added] the new versions of other types in the same text
 * @property {Warning[]} [warnings]
 */

/**
 * @param {Visit} visit
 * @param {string} original the text to start from, unless there is a draft
 * @param {Type} [type] is absent for a new type
 * @param {Content} [remark]
 */
export function schemaCard(visit, original, type, remark) {
  const saved = draft(`schema of ${type?.type ?? 'a new type'}`);
  const attributes = { id: 'candidate', rows: 18, 'aria-label': 'Schema', ...verbatim, oninput: edited };
  const input = el('textarea', attributes, saved.load() ?? original);
  const discard = actionButton('Discard the draft', discardDraft, { class: 'quiet end' });
  discard.hidden = input.value === original;
  const verdict = el('div', { id: 'verdict' });
  const hint = el('p', { class: 'empty verdict-hint' }, 'Check the schema to see what registering it would do.');
  /** @type {number | undefined} the major to ask for, where the schema's name has no _vN to say it */
  let major;

  function edited() {
    major = undefined;
    fill(verdict); // It was about another text.
    discard.hidden = input.value === original;
    if (discard.hidden) saved.discard();
    else saved.save(input.value);
  }

  async function discardDraft() {
    if (!await confirmAction('Discard the draft?', 'Discard')) return;
    input.value = original;
    edited();
    input.focus();
  }

  async function check() {
    const text = input.value;
    const content = await verdictOn(text).catch(error => [refusal(error), nextMajorOffer(error)]);
    if (input.value !== text) return;
    fill(verdict, content);
    verdict.scrollIntoView({ block: 'nearest' });
  }

  /** @param {string} text */
  async function verdictOn(text) {
    const response = await request(url(['schemas'], { dry_run: true, version: major }), { method: 'POST', body: text });
    /** @type {Registration} */
    const result = await response.json();
    const name = `${result.type} ${result.version}`;
    const isNew = response.status === 201;
    const offer = isNew && may('admin');
    return [
      notice('good', isNew ? `It would be ${name} (${result.compatibility}).` : `It is known, as ${name}.`),
      consequences(result),
      offer && row(actionButton(`Register ${result.version}`, () => register(text, name), { class: 'primary' })),
    ];
  }

  /**
   * @param {string} text
   * @param {string} name
   */
  async function register(text, name) {
    if (!await confirmAction(`Register ${name}?`, 'Register', 'A version can never be changed or removed.')) return;
    submit.focus();
    fill(verdict); // Whether it succeeds or fails, the registry is no longer as it was checked.
    /** @type {Registration} */
    const result = await send('POST', ['schemas'], { body: text, query: { version: major } });
    if (saved.load() === text) saved.discard();
    const view = result.compatibility === 'breaking' ? 'migration' : '';
    goWithOutcome(visit, href('types', result.type, { view }),
      [notice('good', `Registered ${result.type} ${result.version}.`), warningNotices(result.warnings)]);
  }

  /**
   * Offers to try an incompatible schema as the next major. Tank_v1 is renamed to Tank_v2. A name without _vN stays,
   * so that the schema has the fingerprint that its producers use.
   * @param {unknown} error
   */
  function nextMajorOffer(error) {
    if (!type || !problemOf(error)?.problems) return null;
    const shortName = type.type.split('.').at(-1);
    const majorInName = new RegExp(`(?<=[".]${shortName}_v)\\d+(?=")`, 'g');
    if (!input.value.match(majorInName) && !input.value.match(`[".]${shortName}"`)) return null; // another type
    const next = Math.max(...type.majors.map(({ major }) => major)) + 1;
    return row(button(`Try it as major ${next}`, () => {
      input.value = input.value.replace(majorInName, String(next));
      edited();
      if (!input.value.match(majorInName)) major = next;
      submit.focus();
      submit.click();
    }));
  }

  const submit = el('button', null, 'Check');
  return el('div', { class: 'columns' },
    card('Schema', remark && el('p', null, remark), actionForm(check, input, row(submit, discard))),
    card('Verdict', verdict, hint));
}

/** @param {Registration} registration */
function consequences({ waiting_for, added, warnings }) {
  return [
    waiting_for && el('p', null, `It takes no writes until it is acknowledged by ${waiting_for.join(', ')}.`),
    added?.map(({ type, version }) => el('p', null, `It also adds ${type} ${version}.`)),
    warningNotices(warnings),
  ];
}
