// The client for the HTTP API. Its URLs are relative, so that the console also works behind a path prefix.
import { parseObject } from './json.js';

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** The user's bearer token. It is kept in sessionStorage, so it lasts as long as the browser's tab. */
export const session = {
  /** @returns {string | null} */
  get token() {
    return sessionStorage.getItem('token');
  },
  set token(value) {
    if (value) sessionStorage.setItem('token', value);
    else sessionStorage.removeItem('token');
  },
};

/**
 * The body of an error response.
 * @typedef {object} ProblemBody
 * @property {string} code
 * @property {string} detail
 * @property {number} [status] the HTTP status; absent if the body did not come from the server
 * @property {string} [field] the path of the field that a payload has wrong
 * @property {{path: string, against: string, reason: string, fix: string}[]} [problems] why a schema is incompatible
 */

/** The error that a failed request throws. */
export class Problem extends Error {
  /** @param {ProblemBody} body */
  constructor(body) {
    super(body.detail);
    this.body = body;
  }
}

/**
 * Returns the server's account of something that was thrown, or undefined if it is not a Problem.
 * @param {unknown} error
 */
export function problemOf(error) {
  return error instanceof Problem ? error.body : undefined;
}

/**
 * Builds a URL under v1/. It escapes each part of the path, and leaves out parameters that are empty, 0 or false.
 * @param {string[]} parts
 * @param {Query} [query]
 */
export function url(parts, query = {}) {
  const path = ['v1', ...parts].map(encodeURIComponent).join('/');
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) parameters.set(name, String(value));
  }
  const search = parameters.toString();
  return search ? `${path}?${search}` : path;
}

/**
 * Like fetch, but sends the token, and throws a Problem unless the response is a success.
 * If the server asks for a token, it also fires the event "unauthenticated" on the window.
 * @param {string} target
 * @param {RequestInit & {headers?: Record<string, string>}} [options]
 */
export async function request(target, options = {}) {
  /** @type {Record<string, string>} */
  const headers = { ...options.headers };
  if (session.token) headers.Authorization = `Bearer ${session.token}`;

  let response;
  try {
    response = await fetch(target, { ...options, headers });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Problem({ code: 'unavailable', detail: 'The server cannot be reached.' });
  }
  if (response.ok) return response;

  const notJSON = { code: 'unavailable', detail: `The server answers ${response.status}.` }; // perhaps from a proxy
  const problem = new Problem(await response.json().catch(() => notJSON));
  if (problem.body.code === 'unauthenticated') dispatchEvent(new CustomEvent('unauthenticated', { detail: problem }));
  throw problem;
}

/**
 * Gets a JSON answer. The caller states its type.
 * @param {string[]} parts
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export async function get(parts, query) {
  const response = await request(url(parts, query));
  return response.json();
}

/**
 * Gets a JSON answer without rounding its numbers or reordering its keys. Use it for answers that hold stored values.
 * @param {string[]} parts
 * @param {Query} [query]
 */
export async function getExact(parts, query) {
  const response = await request(url(parts, query));
  return parseObject(await response.text());
}

const reconnectDelayMs = 1000;
const maxSilenceMs = 10_000; // The server sends heartbeats, so a stream that is silent for this long is dead.
const firstRetryableStatus = 429;

/** @typedef {(event: string, data?: string) => void} EventHandler */

/**
 * Passes each Server-Sent Event of a stream to handle, and reconnects until signal is aborted. It adds two events of
 * its own: "open" when a connection starts, and "stale" when one is lost. It throws if the server refuses the request
 * for a reason that a retry cannot cure. The browser's EventSource is not used, because it cannot send a token.
 * @param {() => string} target gives the URL for each new connection
 * @param {AbortSignal} signal
 * @param {EventHandler} handle
 */
export async function follow(target, signal, handle) {
  while (!signal.aborted) {
    // A browser opens at most six connections to a server, so a hidden tab gives up its connection.
    if (document.hidden) await visibilityChange(signal);
    const connection = new AbortController();
    const ended = AbortSignal.any([signal, connection.signal]);
    visibilityChange(ended).then(() => connection.abort());
    try {
      // Accepting problems too tells the server that this is no EventSource, so a failure comes with its status.
      const headers = { Accept: 'text/event-stream, application/problem+json' };
      const response = await request(target(), { signal: ended, headers });
      handle('open');
      await readEvents(response, handle, connection);
    } catch (error) {
      const status = problemOf(error)?.status;
      if (status !== undefined && status < firstRetryableStatus) throw error;
    } finally {
      connection.abort();
    }
    if (signal.aborted) return;
    handle('stale');
    await new Promise(resolve => setTimeout(resolve, reconnectDelayMs));
  }
}

/**
 * Resolves when the tab is next hidden or shown. It never resolves if signal is aborted first.
 * @param {AbortSignal} signal
 */
function visibilityChange(signal) {
  return new Promise(resolve => document.addEventListener('visibilitychange', resolve, { once: true, signal }));
}

/**
 * Passes the events of one response to handle, until the response ends. It aborts a connection that falls silent.
 * @param {Response} response
 * @param {EventHandler} handle
 * @param {AbortController} connection
 */
async function readEvents(response, handle, connection) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  while (true) {
    const silence = setTimeout(() => connection.abort(), maxSilenceMs);
    const { value, done } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;

    const blocks = (unfinished + value).split('\n\n'); // An empty line ends an event.
    unfinished = blocks.pop() ?? '';
    for (const block of blocks) {
      const event = fieldOf(block, 'event');
      if (event) handle(event, fieldOf(block, 'data'));
    }
  }
}

/**
 * Returns one field of a Server-Sent Event, or undefined if the event lacks it.
 * @param {string} block the lines of the event
 * @param {string} name
 */
function fieldOf(block, name) {
  const prefix = `${name}: `;
  const line = block.split('\n').find(line => line.startsWith(prefix));
  return line?.slice(prefix.length);
}
