// The links to other brokers.
import { sheet } from '../dialog.js';
import { h } from '../dom.js';
import { count, moment } from '../format.js';
import { itemsOf, pagedList, searchField, slicesOf } from '../list.js';
import { backlogHref } from '../names.js';
import { amount, aside, badge, facts, linkButton, muted, name, opener, pageHead, when } from '../parts.js';
import { memberColumn } from '../table.js';

/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Link } from '../types.js' */

/** @param {Link} l */
const stateOf = (l) => badge(l.connected ? 'good' : l.state === 'connecting' ? 'warning' : 'critical', l.state);

/** @param {Link} l */
function showLink(l) {
  sheet(name(l.name), facts([
    ['State', [stateOf(l), Date.parse(l.since) > 0 && ` since ${moment(l.since)}`]], ['URL', l.url], ['Member', l.member],
    ['Last error', l.last_error && [l.last_error, l.last_error_at && aside(moment(l.last_error_at))]],
    ['In its outbox', count(l.backlog)], ['In flight', count(l.in_flight)], ['Sent', count(l.sent)], ['Refused', count(l.refused)],
    ['Received', count(l.received)], ['Waiting for room', count(l.held)], ['Our own, dropped', count(l.looped)], ['Matched no rule', count(l.ignored)],
  ]), l.subscription && linkButton('Browse its outbox', backlogHref(l.subscription)));
}

/** @param {Link[]} rows @returns {Column<Link>[]} */
function columns(rows) {
  return [
    { title: 'Link', kind: 'main', cell: (l) => [opener(name(l.name), () => showLink(l)), aside(name(l.url))] },
    { title: 'State', cell: (l) => [stateOf(l), aside(when(l.since))] },
    { title: 'Last error', kind: 'wide', cell: (l) => (l.last_error ? [name(l.last_error), aside(when(l.last_error_at))] : muted('–')) },
    { title: 'Outbox', kind: 'number', cell: (l) => (l.backlog ? h('a', { href: backlogHref(l.subscription) }, count(l.backlog)) : amount(0)) },
    { title: 'Sent', kind: 'number', cell: (l) => amount(l.sent) },
    { title: 'Refused', kind: 'number', cell: (l) => amount(l.refused) },
    { title: 'Received', kind: 'number', cell: (l) => amount(l.received) },
    ...memberColumn(rows),
  ];
}

/** @param {Visit} visit */
export function showLinks(visit) {
  visit.root.append(pageHead('Links', 'Connections to other brokers. Messages wait in a link’s outbox while it is down.'), pagedList(visit, {
    noun: 'links', source: slicesOf(itemsOf('/links'), (/** @type {Link} */ l) => `${l.name} ${l.url} ${l.state}`), keyOf: (l) => l.name, columns,
    filters: searchField(visit, 'Name, URL or state'),
    none: ['No links', 'Add one under “links” in the configuration, to join this gateway to ActiveMQ, RabbitMQ or an MQTT broker.'],
  }).element);
}
