// The client for the HTTP API. Its URLs are relative, so that the console also works behind a path prefix.
import { parseObject } from './json.js';
import { session } from './session.js';

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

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

const defaultTimeoutMs = 10_000;

/**
 * @typedef {object} RequestOptions
 * @property {string} [method]
 * @property {string} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeoutMs] how long the whole answer may take; 10 s by default
 */

/**
 * Like fetch, but sends the token, and throws a Problem unless the response is a success. It has no time limit, so it
 * is for streams. If the server asks for a token, it also fires the event "unauthenticated" on the window.
 * @param {string} target
 * @param {RequestOptions} options
 */
export async function open(target, options) {
  const { token } = session;
  const headers = { ...options.headers };
  if (token) headers.Authorization = `Bearer ${token}`;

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
  // A late refusal of an earlier token says nothing about the present one.
  if (problem.body.code === 'unauthenticated' && token === session.token) {
    dispatchEvent(new CustomEvent('unauthenticated', { detail: problem }));
  }
  throw problem;
}

/**
 * Like open, but waits for the whole answer. If that takes too long, it throws a Problem with the code "timeout".
 * @param {string} target
 * @param {RequestOptions} [options]
 */
export async function request(target, options = {}) {
  const { method = 'GET', timeoutMs = defaultTimeoutMs } = options;
  const timeout = AbortSignal.timeout(timeoutMs);
  const signal = options.signal ? AbortSignal.any([options.signal, timeout]) : timeout;
  try {
    const response = await open(target, { ...options, signal });
    const body = await response.arrayBuffer();
    return new Response(body.byteLength > 0 ? body : null, response);
  } catch (error) {
    if (!timeout.aborted) throw error;
    const caution = method === 'GET' ? '' : ' It may still have carried out the request.';
    throw new Problem({ code: 'timeout', detail: `The server has not answered in ${timeoutMs / 1000} s.${caution}` });
  }
}

/**
 * Like JSON.parse, but an integer that a Number would round becomes a string of its digits.
 * @param {string} text
 * @returns {any}
 */
export function parseAnswer(text) {
  return JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source = '' } = {}) => {
    const isRounded = typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source);
    return isRounded ? source : value;
  });
}

/**
 * Gets a JSON answer as plain objects. The caller states its type.
 * @param {string[]} parts
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function get(parts, query, signal) {
  const response = await request(url(parts, query), { signal });
  return parseAnswer(await response.text());
}

/**
 * Gets a JSON answer without rounding its numbers or reordering its keys. Use it for answers that hold stored values.
 * @param {string[]} parts
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 */
export async function getExact(parts, query, signal) {
  const response = await request(url(parts, query), { signal });
  return parseObject(await response.text());
}

/**
 * Sends a change, and returns the JSON answer as get does, or undefined if the answer is empty.
 * @param {'PUT' | 'POST' | 'PATCH' | 'DELETE'} method
 * @param {string[]} parts
 * @param {RequestOptions & {query?: Query, json?: object}} [options] json is sent as the body
 * @returns {Promise<any>}
 */
export async function send(method, parts, { query, json, ...options } = {}) {
  const body = json ? JSON.stringify(json) : options.body;
  const response = await request(url(parts, query), { ...options, method, body });
  const text = await response.text();
  return text ? parseAnswer(text) : undefined;
}
