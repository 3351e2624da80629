// Keeps a text's line breaks through an edit. A text area turns each CRLF and CR into LF.

/**
 * Applies one edit to a text. What is before and after the edit keeps its line breaks, and a new line break is like
 * the text's first.
 * @param {string} text
 * @param {string} shown what the text area holds after the edit
 */
export function applyEdit(text, shown) {
  if (!text.includes('\r')) return shown;
  const characters = text.match(/\r\n|./gs) ?? [];
  const asShown = characters.map(character => character.startsWith('\r') ? '\n' : character);
  const shorter = Math.min(characters.length, shown.length);
  let before = 0;
  while (before < shorter && asShown[before] === shown[before]) before++;
  let after = 0;
  while (before + after < shorter && asShown.at(-1 - after) === shown.at(-1 - after)) after++;

  const [lineBreak] = text.match(/\r\n|\r|\n/) ?? ['\n'];
  const inserted = shown.slice(before, shown.length - after).replaceAll('\n', lineBreak);
  return characters.slice(0, before).join('') + inserted + characters.slice(characters.length - after).join('');
}
