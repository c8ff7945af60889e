// The lists of subscriptions and of queues.
import { h } from '../dom.js';
import { pagedList, pagesOf, searchField } from '../list.js';
import { backlogHref, kindOf, titleOf } from '../names.js';
import { amount, aside, meter, muted, name, pageHead } from '../parts.js';
import { memberColumn } from '../table.js';
import { fullness, showBacklog, stateOf } from './backlog.js';

/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Subscription } from '../types.js' */

/** @param {Subscription} s */
const linkTo = (s) => h('a', { href: backlogHref(s.id) }, name(titleOf(s)));

/** @param {Subscription[]} rows @returns {Column<Subscription>[]} */
function figures(rows) {
  return [
    { title: 'State', cell: stateOf },
    { title: 'Messages', kind: 'number', cell: (s) => [amount(s.buffered), s.buffered > 0 && meter(fullness(s))] },
    { title: 'In flight', kind: 'number', cell: (s) => amount(s.in_flight) },
    { title: 'Consumers', kind: 'number', cell: (s) => amount(s.consumers) },
    { title: 'Taken', kind: 'number', cell: (s) => amount(s.published) },
    { title: 'No room', kind: 'number', cell: (s) => amount(s.rejected) },
    ...memberColumn(rows),
  ];
}

/** @param {Visit} visit */
export function showSubscriptions(visit) {
  if (visit.params.id) return showBacklog(visit, 'subscriptions');
  visit.root.append(pageHead('Subscriptions', 'Who listens to what, and how far behind they are.'), pagedList(visit, {
    noun: 'subscriptions', source: pagesOf('/subscriptions'), keyOf: (s) => s.id,
    /** @param {Subscription[]} rows */
    columns: (rows) => [
      { title: 'Subscription', kind: 'main', cell: (s) => [linkTo(s), aside(kindOf(s), s.durable && ', durable')] },
      { title: 'Filter', kind: 'wide', cell: (s) => [name(s.filter), s.selector && aside(name(s.selector))] },
      ...figures(rows),
    ],
    filters: searchField(visit, 'Name, client id or filter'),
    none: ['No subscriptions', 'They appear here when a client subscribes, or the configuration declares one.'],
  }).element);
}

/** @param {Visit} visit */
export function showQueues(visit) {
  if (visit.params.id) return showBacklog(visit, 'queues');
  visit.root.append(pageHead('Queues', 'Each keeps a message until one consumer takes it.'), pagedList(visit, {
    noun: 'queues', source: pagesOf('/queues'), keyOf: (s) => s.id,
    /** @param {Subscription[]} rows */
    columns: (rows) => [
      { title: 'Queue', kind: 'main', cell: linkTo },
      { title: 'Collects from', kind: 'wide', cell: (s) => (s.topics?.length ? name(s.topics.join(', ')) : muted('–')) },
      ...figures(rows),
    ],
    filters: searchField(visit, 'Name'),
    none: ['No queues', 'A queue is made when a client first uses it.'],
  }).element);
}
