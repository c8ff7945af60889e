// One subscription or queue, with its messages.
import { APIError, get } from '../api.js';
import { bodyLine } from '../body.js';
import { changeButton } from '../change.js';
import { sheet } from '../dialog.js';
import { h, update } from '../dom.js';
import { bytes, capital, count, plural, words } from '../format.js';
import { pagedList, pagesOf } from '../list.js';
import { messageDetails } from '../message.js';
import { backlogRoute, destinationOf, kindOf, titleOf } from '../names.js';
import { amount, badge, card, empty, facts, failure, linkButton, meter, name, opener, pageHead, when } from '../parts.js';
import { poll } from '../poll.js';
import { href } from '../router.js';
import { memberColumn } from '../table.js';

/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Message, Subscription } from '../types.js' */

const refreshMs = 2000;

/** How much it holds of the limit that it is nearest to. @param {Subscription} s */
export function fullness(s) {
  if (s.full) return 1;
  return Math.max(s.max_messages > 0 ? s.buffered / s.max_messages : 0, s.max_bytes > 0 ? s.buffered_bytes / s.max_bytes : 0) / (s.parts || 1);
}

/** @param {Subscription} s */
export function stateOf(s) {
  if (s.revoked) return badge('critical', 'revoked');
  if (s.full) return badge('critical', 'full');
  if (s.over_threshold) return badge('warning', 'slowing');
  if (fullness(s) >= 0.8) return badge('warning', 'filling');
  return s.consumers ? badge('good', 'active') : badge('plain', 'no consumer');
}

/** @param {Subscription} s @param {string} list */
function actions(s, list) {
  const route = backlogRoute(s.id);
  const subject = name(s.kind === 'queue' ? s.name : `${titleOf(s)} on ${s.filter}`);
  const noun = s.kind === 'queue' ? 'queue' : 'subscription';
  const destination = destinationOf(s.filter);
  const waiting = s.buffered - s.in_flight;
  return [
    s.kind !== 'link' && s.kind !== 'work' && [
      linkButton('Trace', href('trace', { filter: destination })), linkButton('Pause', href('pauses', { destination })),
    ],
    changeButton('Purge', {
      method: 'POST', route: `${route}/purge`,
      question: {
        title: `Purge this ${noun}?`, subject, verb: 'Purge',
        consequence: `All that waits in it is lost for good: ${plural(waiting, 'message')} just now. Messages in flight stay.`,
      },
    }, waiting > 0),
    changeButton('Delete', {
      method: 'DELETE', route, done: () => location.hash.includes(encodeURIComponent(s.id)) && location.replace(href(list)),
      question: {
        title: `Delete this ${noun}?`, subject, verb: 'Delete',
        consequence: `It is lost for good, with its ${plural(s.buffered, 'message')}.${s.consumers ? ' Its consumers are disconnected.' : ''}` +
          (s.declared ? ' The configuration declares it, so it is there again at once, empty.' : ''),
      },
    }),
  ];
}

/** @param {Subscription} s */
function summary(s) {
  /** @param {string} held @param {number} limit @param {(n: number) => string} format */
  const of = (held, limit, format) => (limit > 0 ? `${held} of ${format(limit * (s.parts || 1))}` : held);
  return h('div', { class: 'columns' },
    card('Holds', meter(fullness(s)), facts([
      ['Messages', of(count(s.buffered), s.max_messages, count)], ['Bytes', of(bytes(s.buffered_bytes), s.max_bytes, bytes)],
      ['In flight', count(s.in_flight)], ['Most held', count(s.high_water)], ['Consumers', count(s.consumers)], ['When full', s.max_messages_behavior],
    ])),
    card('Since the start', facts([
      ['Taken', count(s.published)], ['No room', count(s.rejected)], ['Discarded', count(s.discarded)], ['Expired', count(s.expired)],
      ['Dead-lettered', [count(s.dead_lettered), ' · ', h('a', { href: href('dead-letters', { subscription: s.id }) }, 'see its dead letters')]],
    ])),
    card('Settings', facts([
      ['Filter', name(s.filter)], ['Collects from', s.topics?.join(', ')], ['Selector', s.selector], ['QoS', s.qos],
      ['Client', s.client_id && h('a', { href: href('clients', { search: s.client_id }) }, name(s.client_id))],
      ['User', s.user], ['Policy', s.policy], ['Member', s.member], ['Parts', s.parts], ['Id', name(s.id)],
    ])));
}

/** @param {Message[]} rows @returns {Column<Message>[]} */
function columns(rows) {
  return [
    { title: 'Topic', kind: 'main', cell: (m) => opener(name(m.topic), () => sheet('Message', messageDetails(m))) },
    { title: 'Body', kind: 'wide', cell: bodyLine },
    { title: 'State', cell: (m) => badge(m.state === 'in_flight' ? 'info' : 'plain', words(m.state)) },
    { title: 'Published', cell: (m) => when(m.timestamp) },
    { title: 'Deliveries', kind: 'number', cell: (m) => amount(m.deliveries) },
    { title: 'Size', kind: 'number', cell: (m) => bytes(m.size) },
    ...memberColumn(rows),
  ];
}

/** @param {Visit} visit @param {string} list is the page that lists its kind. */
export function showBacklog(visit, list) {
  const { id } = visit.params;
  const top = h('div', { class: 'stack' }, pageHead(name(id), 'Loading…'));
  const messages = h('div', { class: 'stack' }, h('h2', {}, 'Messages, oldest first'), pagedList(visit, {
    noun: 'messages', source: pagesOf(`${backlogRoute(id)}/messages`), keyOf: (m) => `${m.member} ${m.id}`, columns, fixed: { id },
    none: ['No messages', 'Nothing is waiting here.'],
  }).element);
  visit.root.append(h('a', { class: 'back', href: href(list) }, `← ${capital(list)}`), top, messages);
  poll({
    signal: visit.signal,
    intervalMs: () => refreshMs,
    load: (signal) => /** @type {Promise<Subscription>} */ (get(backlogRoute(id), {}, signal)),
    show(s) {
      const traits = [capital(kindOf(s)), s.durable && 'durable', s.declared && 'declared by the configuration'].filter(Boolean).join(', ');
      messages.hidden = false;
      update(top, pageHead(name(titleOf(s)), [stateOf(s), ' ', traits], actions(s, list)), summary(s));
    },
    fail(error) {
      const isGone = error instanceof APIError && error.status === 404;
      messages.hidden = true;
      update(top, pageHead(name(id), null),
        isGone ? h('div', { class: 'card' }, empty('It is not there', 'It has been deleted, or has ended with its connection.')) : failure(error));
    },
  });
}
