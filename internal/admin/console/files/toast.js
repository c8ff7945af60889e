// Short reports of what a change did.
import { h } from './dom.js';
import { icon } from './icons.js';
import { button } from './parts.js';

const shownMs = 6000;
const mostShown = 3;

export const toasts = h('div', { class: 'toasts', role: 'status' });

/** Only good news goes away by itself. @param {'good' | 'info' | 'warning' | 'critical'} tone @param {string} text */
export function toast(tone, text) {
  /** @type {HTMLElement} */
  const element = h('div', { class: `toast ${tone}` }, icon(tone), h('p', {}, text),
    button(icon('close'), () => element.remove(), { class: 'button quiet', 'aria-label': 'Dismiss' }));
  toasts.append(element);
  if (toasts.childElementCount > mostShown) toasts.firstElementChild?.remove();
  if (tone === 'good') window.setTimeout(() => element.remove(), shownMs);
  return element;
}
