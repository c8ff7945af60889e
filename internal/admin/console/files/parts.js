// The small parts that pages are made of.
import { reasonOf } from './api.js';
import { h, svg } from './dom.js';
import { ago, capital, count, moment, shorten } from './format.js';
import { icon } from './icons.js';

/** @import { Child, Props } from './dom.js' */
/** @typedef {'good' | 'info' | 'warning' | 'critical' | 'plain'} Tone */

/** @param {Child} title @param {Child} lead @param {Child[]} actions */
export function pageHead(title, lead, ...actions) {
  return h('header', { class: 'page-head' },
    h('div', {}, h('h1', {}, title), h('p', {}, lead)),
    h('div', { class: 'actions' }, actions));
}

/** @param {Child} title @param {Child[]} content */
export function card(title, ...content) {
  return h('section', { class: 'card' }, h('h2', {}, title), content);
}

/** A name that a client chose. It is cut to two lines, and cannot reorder the text around it. @param {string} text */
export const name = (text) => h('bdi', { class: 'name', title: text.length > 30 && shorten(text, 1000) }, text);

/** @param {Child} text */
export const muted = (text) => h('span', { class: 'muted' }, text);

/** A second line in a cell. @param {Child[]} content */
export const aside = (...content) => h('div', { class: 'aside' }, content);

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);

/** A count that recedes at zero. @param {number} n */
export const amount = (n) => (n ? count(n) : muted('0'));

/** @param {string | undefined} time */
export function when(time) {
  return time && Date.parse(time) > 0 ? h('time', { datetime: time, title: moment(time) }, ago(time)) : muted('–');
}

/** @param {Child} label @param {() => unknown} onclick @param {Props} [props] */
export const button = (label, onclick, props = {}) => h('button', { type: 'button', class: 'button', onclick, ...props }, label);

/** @param {Child} label @param {string} href */
export const linkButton = (label, href) => h('a', { class: 'button', href }, label);

/** A row's name, which opens its details. @param {Child} label @param {() => unknown} onclick */
export const opener = (label, onclick) => button(label, onclick, { class: 'opener', 'aria-haspopup': 'dialog' });

/** @param {number} fraction */
export function meter(fraction) {
  const tone = fraction >= 1 ? 'critical' : fraction >= 0.8 ? 'warning' : 'info';
  const percent = fraction > 0 ? Math.min(Math.max(fraction * 100, 2), 100) : 0;
  return svg('svg', { class: `meter ${tone}`, role: 'img', 'aria-label': `${Math.floor(fraction * 100)}% of the limit` },
    svg('rect', { width: `${percent}%`, height: '100%' }));
}

/** Leaves out the facts that have no value. @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h('dl', { class: 'facts' }, pairs.map(([term, value]) =>
    (value || value === 0) && h('div', {}, h('dt', {}, term), h('dd', {}, value))));
}

/** Headers or properties. @param {[string, string][]} pairs */
export function fields(pairs) {
  return h('dl', { class: 'facts fields' }, pairs.map(([term, value]) => h('div', {}, h('dt', {}, term), h('dd', {}, value))));
}

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h('div', { class: 'empty' }, h('strong', {}, title), h('p', {}, advice));

/** @param {Exclude<Tone, 'plain'>} tone @param {Child[]} content */
export function notice(tone, ...content) {
  return h('div', { class: `notice ${tone}`, role: tone === 'critical' ? 'alert' : 'status' }, icon(tone), h('div', {}, content));
}

/** @param {unknown} error */
export const failure = (error) => notice('critical', `${capital(reasonOf(error))}.`);

/** @param {string} label @param {Child} control @param {string} [hint] */
export function field(label, control, hint) {
  return h('label', { class: 'field' }, h('span', {}, label), control, hint && h('small', {}, hint));
}

/** @param {Props} props */
export const input = (props) => h('input', { type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...props });

/** @param {string} name @param {[value: string, label: string][]} options @param {string} [chosen] */
export function select(name, options, chosen) {
  return h('select', { name }, options.map(([value, label]) => h('option', { value, selected: value === chosen }, label)));
}

/** @param {Child} label @param {Props} props */
export const checkbox = (label, props) => h('label', { class: 'check' }, h('input', { type: 'checkbox', ...props }), label);

/** A form that stays on its page. @param {Props} props @param {(event: Event) => unknown} submit @param {Child[]} content */
export function form(props, submit, ...content) {
  const element = h('form', props, content);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    submit(event);
  });
  return element;
}

/** @param {HTMLFormElement} element @returns {Record<string, string>} */
export function valuesOf(element) {
  return Object.fromEntries([...new FormData(element)].map(([key, value]) => [key, String(value)]));
}

/** Runs a job once typing has paused. @param {() => unknown} job @param {AbortSignal} signal */
export function afterTyping(job, signal) {
  const pauseMs = 200;
  let timer = 0;
  return () => {
    window.clearTimeout(timer);
    timer = window.setTimeout(() => signal.aborted || job(), pauseMs);
  };
}
