// Works out what each event of the registry has changed.
// An event has only the new state of its subject, so the log is read from its start, and the old states are remembered.
import { majorOf } from '../shell/version.js';
import { settingsOfDefinition } from './definitionform.js';
import { changesBetween } from './save.js';

/** @import { Conversion, Definition, Subscription } from './model.js' */
/** @import { Settings } from './save.js' */

/**
 * One change to the registry. Which of the optional properties it has depends on its kind.
 * @typedef {object} RegistryEvent
 * @property {number} sequence counts from 1, without gaps
 * @property {string} at
 * @property {string} kind
 * @property {string} actor
 * @property {Definition} [definition]
 * @property {Subscription} [subscription]
 * @property {Conversion} [conversion]
 * @property {string} [type]
 * @property {string} [version]
 * @property {number} [major]
 * @property {string} [consumer]
 * @property {string} [compatibility]
 * @property {number} [default_major]
 * @property {string} [dedup_window]
 * @property {boolean} [forced]
 * @property {number} [id]
 * @property {string} [subject]
 * @property {number} [subject_version]
 * @property {string} [level]
 * @property {string} [mode]
 */

/** @typedef {{name: string, before: unknown, after: unknown}} Change */
/** @typedef {RegistryEvent & {changes: Change[], previousVersion?: string}} LoggedEvent */

export class EventLog {
  /** @type {LoggedEvent[]} oldest first */
  events = [];
  /** @type {Map<string, Settings>} the present settings of each definition, subscription, conversion and type */
  #settings = new Map();
  /** @type {Map<string | undefined, string[]>} the versions of each type, in the order of their publication */
  #versions = new Map();

  /** @param {RegistryEvent} event the one after the last that was added */
  add(event) {
    /** @type {LoggedEvent} */
    const logged = { ...event, changes: this.#applySettings(event) };
    if (event.kind === 'schema_published') logged.previousVersion = this.#addVersion(event);
    if (event.consumer) this.#applyAcknowledgement(event);
    this.events.push(logged);
  }

  /**
   * Reports whether the definition or subscription that an event is about still exists.
   * @param {RegistryEvent} event
   */
  hasSubjectOf(event) {
    return this.#settings.has(subjectOf(event)?.key ?? '');
  }

  /**
   * Returns the version to compare a new one with: the previous minor of its major, or else the last of its type.
   * @param {RegistryEvent} event
   */
  #addVersion({ type, version = '' }) {
    const earlier = this.#versions.get(type) ?? [];
    this.#versions.set(type, [...earlier, version]);
    return earlier.findLast(other => majorOf(other) === majorOf(version)) ?? earlier.at(-1);
  }

  /**
   * @param {RegistryEvent} event
   * @returns {Change[]}
   */
  #applySettings(event) {
    const subject = subjectOf(event);
    if (!subject) return [];
    const before = this.#settings.get(subject.key) ?? {};
    if (event.kind.endsWith('_removed')) {
      this.#settings.delete(subject.key);
      return [];
    }
    const after = subject.isPartial ? { ...before, ...subject.settings } : subject.settings;
    this.#settings.set(subject.key, after);
    return Object.keys(changesBetween(before, after)).map(name => ({ name, before: before[name], after: after[name] }));
  }

  /**
   * An acknowledgement or a withdrawal also changes the consumer in each definition of the type.
   * @param {RegistryEvent} event
   */
  #applyAcknowledgement({ kind, type, consumer, major = 0 }) {
    const name = `consumer ${consumer}`;
    for (const settings of this.#settings.values()) {
      const majors = settings[name];
      if (settings.type !== type || settings.state === 'retired' || !Array.isArray(majors)) continue;
      const others = majors.filter(other => other !== major);
      settings[name] = kind === 'acknowledged' ? [...others, major].sort((a, b) => a - b) : others;
    }
  }
}

/**
 * Returns the thing whose settings an event gives, if there is one. Partial settings leave the others as they are.
 * @param {RegistryEvent} event
 * @returns {{key: string, settings: Settings, isPartial?: boolean} | undefined}
 */
function subjectOf({ kind, type, definition, subscription, conversion, compatibility, default_major, dedup_window }) {
  if (definition) {
    const { name, deprecated_at, ...settings } = settingsOfDefinition(definition);
    return { key: `definition ${name}`, settings };
  }
  if (subscription) {
    const { name, ...settings } = subscription;
    return { key: `subscription ${name}`, settings };
  }
  if (conversion) {
    const { from, to, fields = {}, drops, on_write, examples } = conversion;
    const expressions = Object.fromEntries(Object.entries(fields).map(([path, text]) => [`field ${path}`, text]));
    return { key: `conversion ${type} ${from} ${to}`, settings: { ...expressions, drops, on_write, examples } };
  }
  if (kind === 'type_configured') {
    return { key: `type ${type}`, settings: changesBetween({}, { compatibility, default_major }), isPartial: true };
  }
  if (dedup_window) return { key: 'envelope profile', settings: { dedup_window } };
}
