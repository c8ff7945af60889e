// Modal dialogs. The browser's own keep the focus inside, close on Escape, and then give the focus back.
import { h } from './dom.js';
import { icon } from './icons.js';
import { button } from './parts.js';

/** @import { Child } from './dom.js' */

let serial = 0;

/** @param {string} kind @param {Child} title @param {Child} headEnd @param {Child[]} content */
function open(kind, title, headEnd, ...content) {
  const id = `dialog-${++serial}`;
  const dialog = h('dialog', { class: kind, 'aria-labelledby': id }, h('header', {}, h('h2', { id }, title), headEnd), content);
  const origin = document.activeElement;
  dialog.addEventListener('close', () => {
    dialog.remove();
    if (!origin?.isConnected) document.querySelector('main')?.focus({ preventScroll: true });
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of [...document.querySelectorAll('dialog')].reverse()) dialog.close();
}

/**
 * Shows the details of one thing beside its list.
 * @param {Child} title @param {Child} content @param {Child[]} actions
 * @returns {{body: HTMLElement, signal: AbortSignal}} where the content is, and what aborts when it closes.
 */
export function sheet(title, content, ...actions) {
  const body = h('div', { class: 'sheet-body', tabindex: 0 }, content);
  const close = button(icon('close'), () => dialog.close(), { class: 'button quiet', 'aria-label': 'Close', autofocus: true });
  const dialog = open('sheet', title, close, body, actions.length > 0 && h('footer', { class: 'actions' }, actions));
  const closed = new AbortController();
  dialog.addEventListener('close', () => closed.abort());
  dialog.addEventListener('pointerdown', (event) => event.target === dialog && dialog.close()); // its backdrop
  return { body, signal: closed.signal };
}

/** @typedef {{title: string, subject?: Child, consequence: string, verb: string, isHarmless?: boolean}} Question */

/** The focus starts on Cancel, so that a stray Enter loses nothing. @param {Question} question @returns {Promise<boolean>} */
export function confirm({ title, subject, consequence, verb, isHarmless }) {
  const id = `consequence-${++serial}`;
  const dialog = open('confirm', title, null,
    h('div', { id }, subject && h('p', { class: 'subject' }, subject), h('p', {}, consequence)),
    h('footer', { class: 'actions' },
      button('Cancel', () => dialog.close(), { autofocus: true }),
      button(verb, () => dialog.close('yes'), { class: `button ${isHarmless ? 'primary' : 'destructive'}` })));
  dialog.setAttribute('role', 'alertdialog');
  dialog.setAttribute('aria-describedby', id);
  return new Promise((resolve) => dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes')));
}
