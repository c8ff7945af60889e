// The picture of how messages flow through the gateway.
import { h, svg, update } from './dom.js';
import { layOut } from './flow-layout.js';
import { capital, count, rate, shorten } from './format.js';
import { destinationOf } from './names.js';
import { button, empty, name } from './parts.js';
import { pulse } from './pulse.js';
import { meanFlows } from './rates.js';
import { href } from './router.js';

/** @import { Box, Route } from './flow-layout.js' */
/** @import { Overview, Station } from './types.js' */

const headings = ['From', 'Topics', 'Queues and groups', 'To'];
const headingHeight = 28;
const foldedRows = 7;
const smoothedSamples = 3;
const narrowestPicture = 620;
const letterWidth = 7.2;

/** @param {Box} box */
function labelOf({ kind, name, folded }) {
  if (kind === 'more') return `${count(folded)} more`;
  if (kind === 'away') return 'Offline subscribers';
  return name || `Other ${kind}s`;
}

/** @param {Box} box */
function hrefOf({ kind, name }) {
  if (kind === 'topic') return href('trace', { filter: name && destinationOf(`${name}/#`) });
  if (kind === 'queue') return href('queues', { search: name });
  if (kind === 'link') return href('links', { search: name });
  if (kind === 'listener') return href('clients');
  return kind === 'more' ? undefined : href('subscriptions', { search: name });
}

/** The severity of the worst concern that is about a station. @param {Overview} overview @param {Station} station */
function troubleOf({ attention }, { kind, name }) {
  return attention.find(({ subscription: s, link, severity }) => {
    if (severity === 'info') return false;
    if (kind === 'topic') return s && [s.filter, ...(s.topics ?? [])].some((filter) => `${destinationOf(filter)}/`.startsWith(`${name}/`));
    return (kind === 'link' && link === name) || (s?.kind === kind && s.name === name);
  })?.severity;
}

/** @param {Box} box */
function ratesOf({ column, rateIn, rateOut }) {
  if (column === 0 || column === 3) return rate(rateIn + rateOut);
  return `${rate(rateIn)} in, ${rate(rateOut)} out`;
}

/** The parts of routes from one column to the next. Routes that share one add up in it. @param {Route[]} routes @param {string | undefined} pointed */
function stretchesOf(routes, pointed) {
  /** @type {Map<string, {from: Box, to: Box, rate: number, litRate: number | undefined}>} */
  const stretches = new Map();
  for (const route of routes) {
    route.boxes.slice(1).forEach((to, i) => {
      const from = route.boxes[i];
      const key = JSON.stringify([from.key, to.key]);
      const stretch = stretches.get(key) ?? { from, to, rate: 0, litRate: undefined };
      stretch.rate += route.rate;
      if (route.from.key === pointed || route.to.key === pointed) stretch.litRate = (stretch.litRate ?? 0) + route.rate;
      stretches.set(key, stretch);
    });
  }
  return [...stretches.values()];
}

/** @param {Overview} overview @param {ReturnType<typeof layOut>} layout @param {number} width @param {string | undefined} pointed */
function picture(overview, { columns, routes, height }, width, pointed) {
  const boxWidth = Math.min(200, width / (columns.length * 1.3));
  const step = (width - boxWidth - 2) / Math.max(columns.length - 1, 1);
  /** @param {Box} box */
  const left = (box) => 1 + step * columns.findIndex((column) => column[0].column === box.column);
  const stretches = stretchesOf(routes, pointed);
  const busiest = Math.max(...stretches.map((s) => s.rate), 1);

  const lines = stretches.map(({ from, to, rate: perSecond, litRate }) => {
    const x1 = left(from) + boxWidth;
    const isForward = to.column > from.column;
    const x2 = isForward ? left(to) : left(to) + boxWidth;
    const bend = isForward ? (x1 + x2) / 2 : x1 + 30;
    return svg('path', {
      class: `stretch${perSecond ? '' : ' idle'}${litRate === undefined ? '' : ' lit'}`,
      'stroke-width': (1.5 + 8 * Math.sqrt(perSecond / busiest)).toFixed(1),
      d: `M${from.kind === 'lane' ? left(from) : x1} ${from.y}H${x1}C${bend} ${from.y} ${bend} ${to.y} ${x2} ${to.y}`,
    });
  });
  const labels = stretches.map(({ from, to, litRate }) => litRate !== undefined && from.kind !== 'lane' && svg('text',
    { class: 'stretch-rate', x: (left(from) + boxWidth + left(to)) / 2, y: (from.y + to.y) / 2 + 4 }, rate(litRate)));

  const stations = columns.flat().filter((box) => box.kind !== 'lane').map((box) => {
    const trouble = troubleOf(overview, box);
    const kind = ['more', 'away', 'topic'].includes(box.kind) ? '' : box.kind;
    const said = `${kind && `${capital(kind)} `}${labelOf(box)}: ${ratesOf(box)}${trouble ? '. Needs attention' : ''}`;
    return svg('a', { class: `station ${box.kind} ${trouble ?? ''}`, href: hrefOf(box), 'data-key': box.key, 'aria-label': said },
      svg('title', {}, said),
      svg('rect', { x: left(box), y: box.y - box.height / 2, width: boxWidth, height: box.height, rx: 8 }),
      svg('svg', { x: left(box) + 10, y: box.y - box.height / 2, width: boxWidth - 20, height: box.height }, // which clips
        svg('text', { class: 'label', y: 18 }, shorten(labelOf(box), Math.floor((boxWidth - 20 - (kind ? 46 : 0)) / letterWidth))),
        svg('text', { x: '100%', y: 18, 'text-anchor': 'end' }, kind),
        svg('text', { y: 35 }, ratesOf(box))));
  });

  return svg('svg', { class: pointed ? 'picture pointed' : 'picture', viewBox: `0 ${-headingHeight} ${width} ${height + headingHeight + 2}`, role: 'group', 'aria-label': 'Stations' },
    columns.map(([box]) => svg('text', { class: 'heading', x: left(box), y: 12 - headingHeight }, headings[box.column])),
    svg('g', {}, lines), svg('g', {}, stations), svg('g', {}, labels));
}

/** The same routes, for a screen with no room for the picture. @param {Route[]} routes */
function routeList(routes) {
  const inOrder = routes.toSorted((a, b) => a.from.key.localeCompare(b.from.key) || a.to.key.localeCompare(b.to.key));
  /** @param {Box} box */
  const end = (box) => h('span', {}, name(labelOf(box)), box.name && h('small', {}, box.kind));
  return h('ul', { class: 'routes' }, inOrder.map((route) => h('li', {}, end(route.from), '→', end(route.to), h('b', {}, rate(route.rate)))));
}

/** @param {AbortSignal} signal */
export function liveFlow(signal) {
  const head = h('header');
  const body = h('div');
  let showsAll = false;
  /** The key of the station under the pointer or in focus. @type {string | undefined} */
  let pointed;

  function toggle() {
    showsAll = !showsAll;
    draw();
  }

  function draw() {
    const { overview, samples } = pulse;
    if (!overview) return;
    const layout = layOut(overview, meanFlows(samples, smoothedSamples), meanFlows(samples, samples.length),
      showsAll ? Infinity : foldedRows, (station) => troubleOf(overview, station));
    update(head, h('h2', {}, 'Flow'), (showsAll || layout.isFolded) && button(showsAll ? 'Show the busiest' : 'Show all', toggle, { class: 'button quiet' }));
    if (layout.routes.length === 0) {
      update(body, empty('No message has passed yet', 'Connect a client, or ', h('a', { href: href('publish') }, 'publish a test message'), '.'));
    } else {
      update(body, body.clientWidth < narrowestPicture ? routeList(layout.routes) : picture(overview, layout, body.clientWidth, pointed));
    }
  }

  for (const type of ['pointerover', 'pointerleave', 'focusin', 'focusout']) {
    body.addEventListener(type, ({ target }) => {
      const station = target instanceof Element && type !== 'focusout' ? target.closest('.station') : null;
      const key = station?.getAttribute('data-key') ?? undefined;
      if (key === pointed) return;
      pointed = key;
      requestAnimationFrame(draw); // a redraw can itself move the focus
    });
  }
  window.addEventListener('resize', draw, { signal });
  return { element: h('section', { class: 'card flow', tabindex: -1 }, head, body), draw };
}
