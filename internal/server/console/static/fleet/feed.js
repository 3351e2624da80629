// Keeps the rows of a selection current: by a watch where one can, and otherwise by listing again and again.
import { getExact, Problem, url } from '../shell/api.js';
import { parseObject } from '../shell/json.js';
import { follow } from '../shell/stream.js';
import { pauseFactor } from '../shell/visit.js';
import { rowOf, rowWithoutValue } from './rows.js';

/** @import { Row } from './rows.js' */
/** @import { Visit } from '../shell/visit.js' */

/** @typedef {{match?: string, under?: string, type?: string, fingerprint?: string, where?: string}} Selector */

export const maxRows = 20_000;
const pageSize = 1000;
const minListingPauseMs = 2000;

export class Feed {
  /** @type {Map<string, Row> | null} by topic; null until all of the first rows have come */
  rows = null;
  /** @type {'loading' | 'watching' | 'listing' | 'stale'} */
  state = 'loading';
  /** Whether more than maxRows values match. */
  isCutShort = false;

  #visit;
  #selector;
  #onChange;

  /**
   * @param {Visit} visit
   * @param {Selector} selector
   * @param {() => void} onChange
   */
  constructor(visit, selector, onChange) {
    this.#visit = visit;
    this.#selector = selector;
    this.#onChange = onChange;
  }

  /** Follows the selection for as long as the visit lasts. It throws if the server refuses the selection. */
  async run() {
    const { type, fingerprint, where = '' } = this.#selector;
    const canWatch = !type && !fingerprint && !/\bnow\b/.test(where); // A watch takes none of these.
    if (canWatch) await this.#watch();
    if (this.#visit.signal.aborted) return;

    const began = performance.now();
    await this.#list();
    const pauseMs = Math.max(minListingPauseMs, pauseFactor * (performance.now() - began));
    this.#visit.every(() => this.#list(), pauseMs);
  }

  /** Returns when the visit ends, or when there are too many rows. */
  async #watch() {
    const tooMany = new AbortController();
    const signal = AbortSignal.any([this.#visit.signal, tooMany.signal]);
    /** @type {Map<string, Row>} becomes this.rows at "synced", so that the old rows stay during a reconnection */
    let rows = new Map();

    await follow(() => url(['watch'], this.#selector), signal, (event, data = '{}') => {
      if (signal.aborted) return;
      const body = parseObject(data);
      const topic = body.get('topic');
      switch (event) {
        case 'open':
        case 'reset':
          rows = new Map();
          break;
        case 'put':
          rows.set(topic, rowOf(body));
          break;
        case 'unreadable':
          rows.set(topic, rowWithoutValue(topic, 'unreadable'));
          break;
        case 'delete':
          rows.delete(topic);
          break;
        case 'synced':
          this.rows = rows;
          this.state = 'watching';
          break;
        case 'stale':
          this.state = 'stale';
          break;
        case 'problem':
          // If the token has ended, the next connection is refused, and that brings up the sign-in form.
          if (body.get('code') !== 'unauthenticated') throw new Problem(JSON.parse(data));
      }
      if (rows.size > maxRows) tooMany.abort();
      this.#onChange();
    });
  }

  async #list() {
    try {
      await this.#readPages();
      this.state = 'listing';
    } catch (error) {
      this.state = 'stale';
      throw error;
    } finally {
      this.#onChange();
    }
  }

  async #readPages() {
    /** @type {Map<string, Row>} */
    const rows = new Map();
    let cursor;
    do {
      const limit = Math.min(pageSize, maxRows - rows.size);
      const page = await getExact(['state'], { ...this.#selector, limit, cursor }, this.#visit.signal);
      for (const entry of page.get('entries')) {
        const known = this.rows?.get(entry.get('topic'));
        rows.set(entry.get('topic'), known?.revision === String(entry.get('revision')) ? known : rowOf(entry));
      }
      for (const topic of page.get('damaged') ?? []) rows.set(topic, rowWithoutValue(topic, 'unreadable'));
      cursor = page.get('next');
    } while (cursor && rows.size < maxRows);
    this.rows = rows;
    this.isCutShort = Boolean(cursor);
  }
}
