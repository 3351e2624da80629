// The inputs for a conversion's fields, drops and examples.
import { code, el, field, reasonOf, verbatim } from '../shell/dom.js';
import { format, parse, repeatedKey } from '../shell/json.js';
import { listInput, refuseRepeats } from './inputs.js';

/** @import { Json } from '../shell/json.js' */
/** @import { Conversion } from './model.js' */

/**
 * @param {string} text a conversion in JSON
 * @param {Record<string, string>} [notes] why the draft has each path
 */
export function conversionInputs(text, notes = {}) {
  /** @type {Conversion} */
  const start = JSON.parse(text);
  const exact = /** @type {Map<string, Json>} */ (parse(text));
  const noteOf = (/** @type {string[]} */ [path]) => Object.hasOwn(notes, path) && notes[path];

  const fields = listInput({
    id: 'fields',
    title: `Fields of v${start.to}`,
    noun: 'field',
    columns: { Field: 'field', Expression: 'old.field' },
    rows: Object.entries(start.fields ?? {}),
    hint: ['Each is a CEL expression, in which ', code('old'), ` is the v${start.from} value. `,
      'Any other field is copied by its name, or takes its default.'],
    noteOf,
  });
  const drops = listInput({
    id: 'drops',
    title: `Dropped fields of v${start.from}`,
    noun: 'dropped field',
    columns: { 'Dropped field': 'field' },
    rows: (start.drops ?? []).map(path => [path]),
    hint: 'These are left out on purpose.',
    noteOf,
  });
  const onWrite = el('input', { id: 'on-write', type: 'checkbox', checked: start.on_write });
  const examples = el('textarea', { id: 'examples', rows: 4, ...verbatim }, format(exact.get('examples') ?? []));

  function readExamples() {
    const json = examples.value.trim() || '[]';
    let list;
    try {
      list = parse(json);
    } catch (error) {
      throw new Error(`The examples are not JSON: ${reasonOf(error)}`);
    }
    const key = repeatedKey(json);
    if (key) throw new Error(`The key ${key} is repeated in an example.`);
    return list;
  }

  return {
    elements: [
      fields.element,
      drops.element,
      el('p', null, el('label', null, onWrite, ` Once v${start.from} is retired, convert the puts in it`)),
      el('details', null,
        el('summary', null, 'Examples'),
        field('Examples in JSON', examples, ['A list of ', code('{"from": …, "to": …}'), ' that must hold.'])),
    ],
    /** Returns the conversion as JSON text. */
    read() {
      refuseRepeats(fields.read(), 'field');
      return format(new Map([
        ...exact,
        ['fields', new Map(fields.read().map(([path, expression]) => [path, expression]))],
        ['drops', drops.read().flat()],
        ['on_write', onWrite.checked],
        ['examples', readExamples()],
      ]));
    },
  };
}
