// A page's lifetime, from being opened to being left.
import { el, href, reasonOf } from './dom.js';
import { clearMessage, showMessage } from './messages.js';
import { update } from './update.js';

/** @import { Content } from './dom.js' */

const defaultRefreshMs = 3000;
/** A part of a page that is slow to load pauses for this many times as long, which bounds the server's load. */
export const pauseFactor = 5;

/** What a page is given each time that it is shown. Its address is #/section/name?query. */
export class Visit {
  #ending = new AbortController();
  /** @type {(() => boolean)[]} */
  #guards = [];
  /** @type {Set<() => void>} each ends one wait between two refreshes */
  #sleepers = new Set();
  /** @type {Set<() => unknown>} the repeated actions whose last run has failed */
  #failing = new Set();
  #refreshCount = 0;

  /**
   * @param {string} section
   * @param {string} name is '' if the address has none
   * @param {Partial<Record<string, string>>} query
   * @param {() => void} reload shows the page again, as a new visit
   */
  constructor(section, name, query, reload) {
    this.section = section;
    this.name = name;
    this.query = query;
    this.reload = reload;
    /** Is aborted when the user leaves the page. Pass it to reads and streams, but not to writes. */
    this.signal = this.#ending.signal;
    for (const type of ['focus', 'online', 'visibilitychange']) {
      addEventListener(type, () => this.refresh(), { signal: this.signal });
    }
  }

  get address() {
    return href(this.section, this.name, this.query);
  }

  /**
   * Records a change of the page's state in its address, without showing the page again.
   * @param {Partial<Record<string, string>>} changes an empty value removes its parameter
   */
  setQuery(changes) {
    this.query = { ...this.query, ...changes };
    if (!this.signal.aborted) history.replaceState(null, '', this.address);
  }

  /**
   * Makes the console ask before the user leaves the page, whenever isUnsaved returns true.
   * @param {() => boolean} isUnsaved
   */
  guard(isUnsaved) {
    this.#guards.push(isUnsaved);
  }

  get hasUnsavedEdits() {
    return this.#guards.some(isUnsaved => isUnsaved());
  }

  /**
   * Repeats an action, after a pause each time, for as long as the page is open and visible.
   * While the action fails, a message says that the page is out of date.
   * @param {() => unknown} action
   * @param {number} [pauseMs]
   */
  async every(action, pauseMs = defaultRefreshMs) {
    let refreshesSeen = this.#refreshCount;
    while (!this.signal.aborted) {
      if (refreshesSeen === this.#refreshCount) await this.#sleep(pauseMs);
      refreshesSeen = this.#refreshCount;
      if (!this.signal.aborted && !document.hidden) await this.attempt(action);
    }
  }

  /**
   * Returns an element with what render gives, and keeps it current with every and update.
   * It throws if the first call of render does.
   * @param {() => Promise<Content>} render
   * @param {number} [pauseMs]
   */
  async live(render, pauseMs = defaultRefreshMs) {
    const began = performance.now();
    const element = el('div', { class: 'stack' }, await render());
    const slowPauseMs = pauseFactor * (performance.now() - began);
    this.every(async () => update(element, await render()), Math.max(pauseMs, slowPauseMs));
    return element;
  }

  /** Runs the actions of every and live now. Call it after a change. */
  refresh() {
    this.#refreshCount++;
    for (const wake of this.#sleepers) wake();
  }

  /** Is called by the router when the user leaves the page. */
  end() {
    this.#ending.abort();
    this.refresh();
  }

  /**
   * Runs an action of every once, and reports its failure in the same way.
   * @param {() => unknown} action
   */
  async attempt(action) {
    try {
      await action();
      this.#failing.delete(action);
      if (this.#failing.size === 0) clearMessage(this);
    } catch (error) {
      this.#failing.add(action);
      if (!this.signal.aborted) showMessage(this, 'warning', `This page is out of date. ${reasonOf(error)}`);
    }
  }

  /**
   * @param {number} ms
   * @returns {Promise<void>}
   */
  #sleep(ms) {
    return new Promise(resolve => {
      const wake = () => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.#sleepers.add(wake);
    });
  }
}
