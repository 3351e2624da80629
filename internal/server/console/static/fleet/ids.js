// How an id is spelled in a topic.

/**
 * Returns the text that a segment stands for: 10~2E0 is 10.0.
 * @param {string} segment
 */
export function unescapeID(segment) {
  return segment.replace(/~([0-9A-F]{2})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/**
 * The reverse of unescapeID.
 * @param {string} id
 */
export function escapeID(id) {
  return id.replace(/(?![\w:@-])[ -~]/g, character => `~${character.charCodeAt(0).toString(16).toUpperCase()}`);
}
