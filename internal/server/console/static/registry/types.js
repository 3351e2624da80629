// The list of types, and the page that registers a new one.
import { get } from '../shell/api.js';
import { badge, card, empty, heading, href, link, row, table } from '../shell/dom.js';
import { may } from '../shell/session.js';
import { buttonLink } from './parts.js';
import { schemaCard } from './schemaform.js';

/** @import { Visit } from '../shell/visit.js' */
/** @import { Type } from './model.js' */

/** @param {Visit} visit */
export async function typesPage(visit) {
  async function render() {
    /** @type {{types: Type[]}} */
    const { types } = await get(['types'], {}, visit.signal);
    if (types.length === 0) return card(null, empty('No schema is registered yet.'));
    const rows = types.map(({ type, versions, compatibility, majors }) => [
      link(type, 'types', type),
      versions.map(({ version }) => version).join(', '),
      compatibility,
      row(majors.map(({ major, status }) => badge(status, `v${major} ${status}`))),
    ]);
    return card(null, table(['Type', 'Versions', 'Policy', 'Majors'], rows, types.map(({ type }) => type)));
  }
  const create = may('admin') && buttonLink('New type', href('types', '', { view: 'new' }));
  return [heading('Types', create), await visit.live(render)];
}

const firstSchema = `{
  "type": "record",
  "name": "example.Thing_v1",
  "fields": [
    {"name": "label", "type": "string"}
  ]
}`;

/** @param {Visit} visit */
export function newTypePage(visit) {
  return [heading('New type'), schemaCard(visit, firstSchema)];
}
