// What needs attention, with its fixes.
import { changeButton } from './change.js';
import { h } from './dom.js';
import { count } from './format.js';
import { icon } from './icons.js';
import { backlogHref } from './names.js';
import { button, linkButton, name } from './parts.js';
import { href } from './router.js';

/** @import { Concern, Fix, Overview } from './types.js' */

const firstShown = 4;

/** @type {Record<string, string>} */
const pageOfProblem = { link_down: 'links', member_down: 'cluster', dead_letters: 'dead-letters', paused: 'pauses', store: 'subscriptions', memory: 'clients' };

/** @param {Concern} concern */
function placeOf({ subscription, link, problem }) {
  if (problem in pageOfProblem) return href(pageOfProblem[problem], { search: link });
  return subscription && backlogHref(subscription.id);
}

/** @param {Concern} concern @param {Fix} fix */
function fixButton(concern, { label, method, path, body, destructive, confirm }) {
  const question = destructive || confirm
    ? { title: `${label}?`, subject: name(concern.title), consequence: confirm ?? 'This cannot be undone.', verb: label.split(' ')[0], isHarmless: !destructive }
    : undefined;
  return changeButton(label, { method, route: path.replace(/^\/api\/v1/, ''), body, question });
}

/** @param {Concern} concern */
function item(concern) {
  const tone = concern.severity === 'critical' || concern.severity === 'warning' ? concern.severity : 'info';
  const place = placeOf(concern);
  return h('li', { class: tone, 'data-key': concern.id }, icon(tone),
    h('div', {}, h('h3', {}, h('span', { class: 'spoken' }, `${tone}: `), name(concern.title)), h('p', {}, concern.detail)),
    h('div', { class: 'actions' }, concern.fixes?.map((fix) => fixButton(concern, fix)), place && linkButton('Inspect', place)));
}

/** @param {Overview} overview @param {boolean} showsAll @param {() => void} toggle */
export function attention({ attention: concerns, attention_more: more }, showsAll, toggle) {
  if (concerns.length === 0) {
    return h('div', { class: 'calm good' }, icon('good'), h('h2', {}, 'Nothing needs attention'),
      h('p', {}, 'No subscription is filling up, nothing is paused or down, and there are no dead letters.'));
  }
  return [
    h('header', {}, h('h2', {}, 'Needs attention'),
      concerns.length > firstShown && button(showsAll ? 'Show fewer' : `Show all ${count(concerns.length)}`, toggle,
        { class: 'button quiet', 'aria-expanded': String(showsAll) })),
    h('ul', {}, (showsAll ? concerns : concerns.slice(0, firstShown)).map(item)),
    more > 0 && h('p', { class: 'pager' }, `${count(more)} more are not listed, and none of them is worse.`),
  ];
}
