// Shows a message's body as JSON, text or hex.
import { h, lines, update } from './dom.js';
import { bytes, shorten } from './format.js';
import { button, muted } from './parts.js';

/** @import { Body } from './types.js' */

// More would make the page slow, and nobody reads it there.
const mostShownBytes = 64 << 10;
const deepestIndent = 20;

let viewers = 0;

/** @param {Body} message */
function bytesOf({ body, body_base64 }) {
  if (body_base64 === undefined) return new TextEncoder().encode(body);
  const binary = atob(body_base64);
  const data = new Uint8Array(binary.length);
  for (let i = 0; i < data.length; i++) data[i] = binary.charCodeAt(i);
  return data;
}

/** @param {Uint8Array} data @param {boolean} isCut @returns {string | undefined} nothing unless it is UTF-8. */
function textOf(data, isCut) {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(data, { stream: isCut });
  } catch {
    return undefined;
  }
}

/** @param {Uint8Array} data */
const hexOf = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

/** @param {Uint8Array} data */
function hexDump(data) {
  const rows = [];
  for (let at = 0; at < data.length; at += 16) {
    const row = data.subarray(at, at + 16);
    const letters = Array.from(row, (byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '.')).join('');
    rows.push(`${at.toString(16).padStart(4, '0')}  ${hexOf(row).padEnd(47)}  ${letters}`);
  }
  return rows.join('\n');
}

/**
 * Indents the text's own tokens. Printing the parsed value would round big numbers, and drop repeated keys.
 * @param {string} text @returns {string | undefined} nothing unless it is an object or an array.
 */
function prettyJSON(text) {
  try {
    if (!(JSON.parse(text) instanceof Object)) return undefined;
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.min(depth, deepestIndent))}`;
  return text.replaceAll(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (token === '{' || token === '[' || token === ',') return token + newLine();
    if (token === '}' || token === ']') return newLine() + token;
    if (token === ':') return ': ';
    return token.startsWith('"') ? token : token.replaceAll(/\s/g, '');
  });
}

/** The start of a body, for a row. @param {Body} message */
export function bodyLine(message) {
  const text = message.body ?? `hex ${hexOf(bytesOf(message).subarray(0, 40))}`;
  return text ? h('bdi', { class: 'body-line' }, shorten(text.replaceAll(/\r?\n[ \t]*/g, ' '), 120)) : muted('empty');
}

/** @param {Body} message */
export function bodyViewer(message) {
  const all = bytesOf(message);
  const data = all.subarray(0, mostShownBytes);
  const size = message.size ?? all.length;
  const isCut = Boolean(message.truncated) || data.length < all.length;
  const text = textOf(data, isCut);
  const forms = { JSON: text && prettyJSON(text), Text: text, Hex: hexDump(data) };
  const element = h('div', { class: 'body', 'data-key': ++viewers });

  /** @param {keyof typeof forms} chosen */
  function draw(chosen) {
    update(element,
      h('div', { class: 'body-head' },
        muted(isCut ? `The first ${bytes(data.length)} of ${bytes(size)}` : bytes(size)),
        h('div', { class: 'switch', role: 'group', 'aria-label': 'Show the body as' },
          /** @type {const} */ (['JSON', 'Text', 'Hex']).map((form) =>
            Boolean(forms[form]) && button(form, () => draw(form), { class: false, 'aria-pressed': String(form === chosen) })))),
      h('pre', { class: chosen === 'Hex' && 'hex', tabindex: 0 }, lines(forms[chosen] ?? '')));
  }

  if (data.length === 0) return muted('The body is empty.');
  draw(forms.JSON ? 'JSON' : message.body === undefined || !text ? 'Hex' : 'Text');
  return element;
}
