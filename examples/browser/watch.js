// Watches a statestored server from a web page. EventSource cannot send a token, so this reads the stream with fetch.

const retryMilliseconds = 1000;
/** The server sends a heartbeat about every three seconds, so a longer silence means that the connection is dead. */
const maxSilenceMilliseconds = 15_000;

/**
 * An event, as docs/http.md lists them. JSON.parse rounds a long beyond 2^53.
 * @typedef {object} WatchEvent
 * @property {string} kind put, delete, synced, reset, stale, unreadable or problem
 * @property {{topic?: string, value?: unknown, detail?: string, problem?: {detail: string}}} data
 */

/**
 * Yields the current values of a pattern and then every change, until the signal aborts. It resumes after an
 * outage, and ends with a problem event if the server refuses the watch.
 * @param {{server: string, token: string, match: string, signal: AbortSignal}} options
 * @returns {AsyncGenerator<WatchEvent>}
 */
export async function* watch({ server, token, match, signal }) {
  let cursor = '';
  while (!signal.aborted) {
    const url = new URL(`${server.replace(/\/$/, '')}/v1/watch`); // Behind a proxy, the server's URL may have a path.
    url.searchParams.set('match', match);
    if (cursor) url.searchParams.set('cursor', cursor);
    else yield { kind: 'reset', data: {} }; // Without a cursor, all the current values follow.

    try {
      const response = await fetch(url, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
      const isRefusedForGood = response.status >= 400 && response.status < 500 && response.status !== 429;
      if (isRefusedForGood) {
        yield { kind: 'problem', data: await response.json() };
        return;
      }
      if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);

      for await (const fields of readEvents(response.body)) {
        cursor = fields.id ?? cursor;
        if (fields.event) yield { kind: fields.event, data: JSON.parse(fields.data) };
        if (fields.event === 'problem') return;
      }
      throw new Error('the stream has ended, or has fallen silent');
    } catch (error) {
      if (!signal.aborted) yield { kind: 'stale', data: { detail: String(error) } };
    }
    await new Promise((resolve) => setTimeout(resolve, retryMilliseconds));
  }
}

/**
 * Yields the fields of each Server-Sent Event. The server writes each field on one line.
 * @param {ReadableStream<BufferSource>} body
 * @returns {AsyncGenerator<Record<string, string>>}
 */
async function* readEvents(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (;;) {
    const silence = setTimeout(() => reader.cancel(), maxSilenceMilliseconds);
    const { done, value } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;
    const blocks = (unfinished + value).split('\n\n');
    unfinished = blocks.pop() ?? '';
    for (const block of blocks) {
      yield Object.fromEntries(block.split('\n').map(splitField));
    }
  }
}

/**
 * Splits a line such as "event: put" into its name and its value.
 * @param {string} line
 * @returns {[string, string]}
 */
function splitField(line) {
  const [name, ...rest] = line.split(':');
  return [name, rest.join(':').trim()];
}
