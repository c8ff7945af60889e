// What is decided for a message, and what becomes of each subscriber's copy.
import { h } from './dom.js';
import { capital, count, plural, words } from './format.js';
import { backlogHref, kindOf, titleOf } from './names.js';
import { aside, badge, muted, name, notice } from './parts.js';
import { table } from './table.js';

/** @import { Tone } from './parts.js' */
/** @import { Decision, Fate } from './types.js' */

const mostShown = 100;

/** @type {Record<string, Tone>} */
const tones = {
  delivered: 'good', acknowledged: 'good', buffered: 'info', replayed: 'info',
  discards_old: 'warning', nacked: 'warning', withheld: 'warning', expired: 'warning',
  dead_lettered: 'critical', missed: 'critical', refuses: 'critical', discarded: 'critical',
};

/** @param {string} fate */
export const isSetback = (fate) => tones[fate] === 'warning' || tones[fate] === 'critical';

/** @param {string} fate */
export const fateBadge = (fate) => badge(tones[fate] ?? 'plain', words(fate));

/** @template {{fate: string}} T @param {T[]} fates */
export function worstFirst(fates) {
  /** @param {T} f */
  const rank = (f) => ['critical', 'warning', 'info', 'good', undefined].indexOf(tones[f.fate]);
  return fates.toSorted((a, b) => rank(a) - rank(b));
}

/** A link to a fate's subscription. An outbox has no page. @param {Fate} f */
export const subscriber = (f) => (f.kind === 'outbox' ? name(titleOf(f)) : h('a', { href: backlogHref(f.id) }, name(titleOf(f))));

/** @param {Decision} decision @param {string} accepted @param {string} refused are the words for each outcome. */
export function verdict({ outcome, reason, subscriptions }, accepted, refused) {
  const why = reason && h('p', {}, `${capital(reason)}.`);
  if (outcome === 'refused') return notice('critical', h('strong', {}, refused), why);
  const fates = subscriptions ?? [];
  const takers = fates.filter((f) => ['delivered', 'buffered', 'discards_old'].includes(f.fate)).length;
  const reach = fates.length ? `It reaches ${count(takers)} of ${plural(fates.length, 'matching subscription')}.` : 'No subscription matches.';
  return notice(takers > 0 && !fates.some((f) => isSetback(f.fate)) ? 'good' : 'warning', h('strong', {}, accepted), why || h('p', {}, reach));
}

/** @param {Decision} decision */
export function fateTable({ subscriptions }) {
  if (!subscriptions?.length) return null;
  return h('section', { class: 'card list', 'data-key': 'fates' },
    table('Subscribers', [
      { title: 'Subscriber', kind: 'main', cell: (f) => [subscriber(f), aside(kindOf(f))] },
      { title: 'Fate', cell: (f) => fateBadge(f.fate) },
      { title: 'Why', kind: 'wide', cell: (f) => f.reason || muted('–') },
    ], worstFirst(subscriptions).slice(0, mostShown), (f) => f.id),
    subscriptions.length > mostShown && h('p', { class: 'pager' }, `And ${count(subscriptions.length - mostShown)} more, none with a worse fate.`));
}
