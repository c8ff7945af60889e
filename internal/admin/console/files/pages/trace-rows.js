// How the trace shows a message: as a row, and with its whole journey.
import { bodyLine, bodyViewer } from '../body.js';
import { sheet } from '../dialog.js';
import { h, update } from '../dom.js';
import { fateBadge, subscriber, worstFirst } from '../fates.js';
import { capital, count, plural, preciseClock } from '../format.js';
import { destinationOf, kindOf, titleOf } from '../names.js';
import { aside, badge, facts, linkButton, muted, name, opener } from '../parts.js';
import { href } from '../router.js';
import { cellsOf, headOf } from '../table.js';

/** @import { Entry, Journey } from '../journeys.js' */
/** @import { Column } from '../table.js' */
/** @import { TracedMessage } from '../types.js' */

const fatesInRow = 3;
const refreshMs = 250;

/** @param {TracedMessage} m */
const senderOf = (m) => m.publisher || m.user || m.listener || (m.crossed ? 'another member' : 'the gateway');

/** @param {Journey} journey */
function outcomeOf({ message, copies }) {
  if (message.outcome === 'refused') return [badge('critical', 'refused'), message.reason && aside(name(message.reason))];
  return copies.size === 0 && [badge('warning', 'reached nobody'), message.reason && aside(name(message.reason))];
}

/** @param {Journey} journey */
function fatesOf({ message, copies }) {
  const more = Math.max(copies.size - fatesInRow, 0) + (message.more_subscriptions ?? 0);
  return [
    h('ul', { class: 'fates' }, worstFirst([...copies.values()]).slice(0, fatesInRow).map((copy) => h('li', {}, fateBadge(copy.fate), name(titleOf(copy))))),
    more > 0 && aside(`and ${count(more)} more`),
  ];
}

/** @param {Journey} journey */
function stepsOf({ message, copies }) {
  return [
    [...copies.values()].map((copy) => h('div', { class: 'copy', 'data-key': copy.id },
      h('header', {}, subscriber(copy), muted(kindOf(copy))),
      h('ol', {}, copy.steps.map((step) => h('li', {}, h('time', {}, preciseClock(step.time)), fateBadge(step.fate),
        h('span', {}, [step.consumer, step.reason].filter(Boolean).join(': '))))))),
    message.more_subscriptions ? h('p', { class: 'aside' }, `${count(message.more_subscriptions)} more are not told of.`) : null,
  ];
}

/** @param {Journey} journey */
function showJourney(journey) {
  const m = journey.message;
  const steps = h('div', {}, stepsOf(journey));
  const topic = destinationOf(m.topic);
  const isCut = topic.endsWith('…'); // by the gateway, so it names another topic
  const { signal } = sheet('Journey of a message', [
    facts([
      ['Outcome', outcomeOf(journey) || [badge('good', 'accepted'), ' ', m.reason]], ['Topic', m.topic], ['Time', preciseClock(m.time)],
      ['Publisher', senderOf(m)], ['User', m.user], ['Through', m.listener && `${m.listener} (${m.protocol})`],
      ['Service', [capital(m.class), m.persistent && ', persistent', m.retain && ', retained']], ['Member', m.member], ['Message id', m.message_id],
    ]),
    journey.copies.size > 0 && h('h3', {}, 'Subscribers'), steps,
    h('h3', {}, 'Body'), bodyViewer(m),
  ], !isCut && [linkButton('Explain this topic', href('explain', { topic })), linkButton('Its dead letters', href('dead-letters', { topic }))]);
  const timer = window.setInterval(() => update(steps, stepsOf(journey)), refreshMs);
  signal.addEventListener('abort', () => window.clearInterval(timer));
}

/** @type {Column<Journey>[]} */
const columns = [
  { title: 'Time', cell: ({ message }) => h('time', { datetime: message.time }, preciseClock(message.time)) },
  { title: 'Message', kind: 'main', cell: (j) => [opener(name(j.message.topic), () => showJourney(j)), aside(bodyLine(j.message))] },
  { title: 'From', cell: ({ message: m }) => [name(senderOf(m)), aside([m.protocol.toUpperCase(), capital(m.class)].filter(Boolean).join(', '))] },
  { title: 'What became of it', kind: 'wide', cell: (j) => outcomeOf(j) || fatesOf(j) },
];

export const traceHead = () => headOf(columns);

/** @type {WeakMap<Entry, {row: HTMLElement, version: number}>} */
const drawn = new WeakMap();

/** An entry keeps its row, which is drawn again only when it has changed. @param {Entry} entry */
export function traceRow(entry) {
  const { row, version } = drawn.get(entry) ?? { row: h('tr', { 'data-key': entry.key, class: entry.gap && 'gap' }), version: -1 };
  if (version === entry.version) return row;
  drawn.set(entry, { row, version: entry.version });
  if (entry.gap) {
    const { skipped, reason } = entry.gap;
    update(row, h('td', { colspan: columns.length, class: 'main' }, `${skipped ? `${plural(skipped, 'event')} not shown` : 'Events may be missing'}: ${reason}`));
  } else {
    update(row, cellsOf(columns, entry));
  }
  return row;
}
