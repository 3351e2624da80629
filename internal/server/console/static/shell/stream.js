// Follows the server's streams of events: watches and the registry's events.
import { open, problemOf } from './api.js';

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
      const silence = setTimeout(() => connection.abort(), maxSilenceMs);
      const response = await open(target(), { signal: ended, headers }).finally(() => clearTimeout(silence));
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
