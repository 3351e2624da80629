// What the console says while the store is empty.
import { code, el, empty } from '../shell/dom.js';
import { may, session } from '../shell/session.js';

// The first type with a short name keeps that name for good, so the sample's is one that no manual or real fleet needs.
const sampleSchema = '{"type": "record", "name": "HelloConsole_v1", "fields": [{"name": "text", "type": "string"}]}';

export function welcome() {
  if (!may('admin')) return empty('Nothing that you may read is stored yet.');
  const api = new URL('v1', location.href);
  const curl = session.token ? 'curl -H "Authorization: Bearer $TOKEN"' : 'curl';
  return [
    el('p', null, 'Nothing is stored yet. Register a schema and put a value, and it will appear here:'),
    el('pre', { class: 'block' },
      `${curl} ${api}/schemas \\\n  -d '${sampleSchema}'\n` +
      `${curl} -X PUT ${api}/state/Sample.1.HelloConsole -d '{"text": "hello"}'`),
    el('p', { class: 'faint' }, 'Or look at a simulated fleet, with ', code('statestored demo'), '.'),
  ];
}
