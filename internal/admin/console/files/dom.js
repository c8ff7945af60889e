// Builds and updates elements. Every string becomes a text node or an attribute's value, and none is parsed.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Children} Child */
/** @typedef {{[index: number]: Child, length: number}} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Props */

// Controls, and the characters that have no shape but can reorder or hide their neighbours.
const unseen = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+)/u;
const unseenInLines = /((?:(?![\n\t]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])+)/u;

const handlers = /** @type {const} */ (['onclick', 'onchange']);

/** @param {string} run */
function spell(run) {
  return [...run].map((c) => `[U+${c.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}]`).join('');
}

/** Spells out the characters that could not be seen. @param {string} text */
function visible(text) {
  return text.split(unseen).map((part, i) => (i % 2 ? spell(part) : part)).join('');
}

/** @param {string} text @param {RegExp} pattern @returns {Node[]} */
function textNodes(text, pattern) {
  return text.split(pattern).flatMap((part, i) => {
    if (i % 2) return [h('span', { class: 'unseen' }, new Text(spell(part)))];
    return part ? [/** @type {Node} */ (new Text(part))] : [];
  });
}

/** Text that keeps its line breaks and tabs. @param {string} text */
export function lines(text) {
  return textNodes(text, unseenInLines);
}

/** @param {Child} child @param {boolean} inSVG @returns {Node[]} */
function nodesOf(child, inSVG) {
  if (child === false || child === null || child === undefined) return [];
  if (child instanceof Node) return [child];
  if (typeof child === 'object') return Array.from(child).flatMap((each) => nodesOf(each, inSVG));
  return inSVG ? [new Text(visible(String(child)))] : textNodes(String(child), unseen);
}

/** @template {Element} E @param {E} element @param {Props} props @param {Child} children */
function fill(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === 'function') Reflect.set(element, name, value);
    else if (value === true) element.setAttribute(name, '');
    else if (name === 'title' || name === 'aria-label') value && element.setAttribute(name, visible(String(value)));
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const node of nodesOf(children, element instanceof SVGElement)) element.append(node);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Props} [props] @param {Child[]} children */
export function h(tag, props = {}, ...children) {
  return fill(document.createElement(tag), props, children);
}

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Props} [props] @param {Child[]} children */
export function svg(tag, props = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), props, children);
}

/**
 * Makes a parent's content equal to some children, and keeps the nodes that it has, so that focus, selection and scrolling
 * outlast a refresh. An element with a data-key only ever stands for that key, so a focused button never comes to act on another row.
 * A node that its maker keeps needs a key of its own, or it may be made into another.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = parent.contains(focused);
  patchChildren(parent, nodesOf(children, parent instanceof SVGElement));
  if (hadFocus && document.activeElement !== focused) {
    const heir = focused?.isConnected ? focused : parent.closest('[tabindex], dialog');
    if (heir instanceof HTMLElement || heir instanceof SVGElement) heir.focus({ preventScroll: true });
  }
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute('data-key') ?? ''}` : node.nodeName;
}

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const given = new Set(wanted);
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (given.has(node)) continue;
    const alike = spare.get(identity(node));
    if (alike) alike.push(node);
    else spare.set(identity(node), [node]);
  }
  const kept = wanted.map((node) => {
    const old = node.parentNode === parent ? undefined : spare.get(identity(node))?.shift();
    if (old) patch(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} old @param {Node} fresh */
function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name); // the reader opens a <details>
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of handlers) Reflect.set(old, name, Reflect.get(fresh, name));
  if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) old.checked = fresh.checked;
  patchChildren(old, [...fresh.childNodes]);
}
