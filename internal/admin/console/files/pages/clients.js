// Connections, and the MQTT sessions that have none.
import { changeButton } from '../change.js';
import { sheet } from '../dialog.js';
import { count, moment, plural } from '../format.js';
import { pagedList, pagesOf, searchField } from '../list.js';
import { amount, aside, badge, facts, linkButton, muted, name, opener, pageHead, when } from '../parts.js';
import { href } from '../router.js';
import { memberColumn } from '../table.js';

/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Client } from '../types.js' */

/** @param {Client} c */
const nameOf = (c) => name(c.client_id || c.id);

/** @param {Client} c */
const stateOf = (c) => (c.connected ? badge('good', 'connected') : badge('plain', 'offline'));

/** @param {Client} c */
const routeOf = (c) => `/clients/${encodeURIComponent(c.id)}`;

/** @param {Client} c */
function disconnect(c) {
  const consequence = c.durable
    ? 'Its connection ends, and it may connect again. Its session and messages are kept.'
    : 'Its connection ends, and it may connect again. Its subscriptions that are not durable are lost, with their messages.';
  return changeButton('Disconnect', { method: 'DELETE', route: routeOf(c), question: { title: 'Disconnect this client?', subject: nameOf(c), consequence, verb: 'Disconnect' } });
}

/** @param {Client} c */
function deleteSession(c) {
  const consequence = `Its ${plural(c.subscriptions, 'subscription')} and ${plural(c.buffered, 'message')} are lost for good.${c.connected ? ' Its connection ends.' : ''}`;
  return changeButton('Delete session', {
    method: 'DELETE', route: `${routeOf(c)}?session=true`, question: { title: 'Delete this session?', subject: nameOf(c), consequence, verb: 'Delete' },
  });
}

/** @param {Client} c */
function showClient(c) {
  sheet(nameOf(c), facts([
    ['State', [stateOf(c), Date.parse(c.since) > 0 && ` since ${moment(c.since)}`]],
    ['Client id', c.client_id], ['User', c.user || muted('anonymous')], ['Policy', c.policy],
    ['Protocol', c.protocol], ['Listener', c.listener], ['Address', c.address], ['Member', c.member],
    ['Session', c.durable ? 'outlives the connection' : 'ends with the connection'],
    ['Subscriptions', count(c.subscriptions)], ['Messages', count(c.buffered)], ['In flight', count(c.in_flight)], ['Id', c.id],
  ]),
  c.client_id && [linkButton('Subscriptions', href('subscriptions', { search: c.client_id })), linkButton('Trace', href('trace', { client_id: c.client_id }))],
  c.connected && disconnect(c), c.durable && deleteSession(c));
}

/** @param {Client[]} rows @returns {Column<Client>[]} */
function columns(rows) {
  return [
    { title: 'Client', kind: 'main', cell: (c) => [opener(nameOf(c), () => showClient(c)), c.user && aside(name(c.user))] },
    { title: 'State', cell: stateOf },
    { title: 'Since', cell: (c) => when(c.since) },
    { title: 'Protocol', cell: (c) => c.protocol.toUpperCase() },
    { title: 'Address', cell: (c) => c.address || muted('–') },
    { title: 'Subscriptions', kind: 'number', cell: (c) => amount(c.subscriptions) },
    { title: 'Messages', kind: 'number', cell: (c) => amount(c.buffered) },
    ...memberColumn(rows),
    { title: 'Actions', kind: 'actions', cell: (c) => (c.connected ? disconnect(c) : deleteSession(c)) },
  ];
}

/** @param {Visit} visit */
export function showClients(visit) {
  visit.root.append(pageHead('Clients', 'Connections, and the MQTT sessions that wait for one.'), pagedList(visit, {
    noun: 'clients', source: pagesOf('/clients'), keyOf: (c) => c.id, columns,
    filters: searchField(visit, 'Client id or address'),
    none: ['No clients', 'Devices and applications appear here when they connect.'],
  }).element);
}
