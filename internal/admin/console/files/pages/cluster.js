// The nodes and members of a cluster, and the outboxes between members.
import { get } from '../api.js';
import { h } from '../dom.js';
import { bytes } from '../format.js';
import { pagedList, searchField, slicesOf } from '../list.js';
import { amount, aside, badge, muted, name, pageHead } from '../parts.js';
import { href } from '../router.js';

/** @import { Visit } from '../router.js' */
/** @import { Column } from '../table.js' */
/** @import { Cluster, ClusterNode, Member, Outbox } from '../types.js' */

/** @param {{state: string}} row */
const stateOf = ({ state }) => badge(state === 'up' ? 'good' : state === 'down' || state === 'silent' ? 'critical' : 'warning', state);

/** @type {Column<ClusterNode>[]} */
const nodeColumns = [
  { title: 'Node', kind: 'main', cell: (n) => [name(n.name), n.self && aside('serves this console')] },
  { title: 'State', cell: stateOf },
  { title: 'Holds', kind: 'wide', cell: (n) => n.members?.map((id) => `member ${id}`).join(', ') || muted('none') },
  { title: 'Instance', cell: (n) => n.instance || muted('–') },
];

/** @type {Column<Member>[]} */
const memberColumns = [
  { title: 'Member', kind: 'main', cell: (m) => `Member ${m.id}` },
  { title: 'State', cell: stateOf },
  { title: 'Node', kind: 'wide', cell: (m) => (m.node ? name(m.node) : muted('none')) },
  { title: 'Error', kind: 'wide', cell: (m) => m.error || muted('–') },
];

/** @param {Outbox} o */
const wayOf = (o) => `Member ${o.from} → ${o.to}`;

/** @type {Column<Outbox>[]} */
const outboxColumns = [
  { title: 'Outbox', kind: 'main', cell: wayOf },
  { title: 'State', cell: (o) => (o.connected ? badge('good', 'connected') : badge('critical', 'disconnected')) },
  { title: 'Messages', kind: 'number', cell: (o) => amount(o.messages) },
  { title: 'Bytes', kind: 'number', cell: (o) => bytes(o.bytes) },
  { title: 'Sent', kind: 'number', cell: (o) => amount(o.sent) },
  { title: 'Missed', kind: 'number', cell: (o) => amount(o.missed) },
  { title: 'Filters', kind: 'number', cell: (o) => amount(o.filters) },
];

/**
 * @template T @param {Visit} visit @param {string} view @param {(cluster: Cluster) => T[]} rowsOf
 * @param {Column<T>[]} columns @param {(row: T) => string} keyOf @param {(row: T) => string} textOf
 */
function listOf(visit, view, rowsOf, columns, keyOf, textOf) {
  return pagedList(visit, {
    noun: view, source: slicesOf(async (signal) => rowsOf(await get('/cluster', {}, signal)), textOf), keyOf, columns: () => columns, fixed: { view },
    filters: searchField(visit, 'Name, number or state'),
    none: [`No ${view}`, 'Only a cluster of several members has them.'],
  }).element;
}

/** @type {Record<string, {label: string, list: (visit: Visit) => HTMLElement}>} */
const views = {
  nodes: { label: 'Nodes', list: (v) => listOf(v, 'nodes', (c) => c.nodes, nodeColumns, (n) => `${n.name} ${n.instance}`, (n) => `${n.name} ${n.state}`) },
  members: { label: 'Members', list: (v) => listOf(v, 'members', (c) => c.members, memberColumns, (m) => String(m.id), (m) => `${m.id} ${m.node} ${m.state}`) },
  outboxes: { label: 'Outboxes', list: (v) => listOf(v, 'outboxes', (c) => c.outboxes, outboxColumns, wayOf, (o) => `${wayOf(o)} ${o.connected ? '' : 'dis'}connected`) },
};

/** @param {Visit} visit */
export function showCluster(visit) {
  const chosen = Object.hasOwn(views, visit.params.view) ? visit.params.view : 'nodes';
  visit.root.append(
    pageHead('Cluster', 'Nodes are processes, and hold the members that share the work. A lone gateway is one node with one member.',
      h('nav', { class: 'switch', 'aria-label': 'Parts of the cluster' }, Object.entries(views).map(([view, { label }]) =>
        h('a', { href: href('cluster', { view }), 'aria-current': view === chosen && 'true' }, label)))),
    views[chosen].list(visit));
}
