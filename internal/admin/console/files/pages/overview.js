// The first page: what needs attention, the charts and the flow.
import { attention } from '../attention.js';
import { liveChart } from '../chart.js';
import { h, update } from '../dom.js';
import { liveFlow } from '../flow.js';
import { bytes, capital, compact, count, duration, rate, words } from '../format.js';
import { empty, form, input, meter, pageHead } from '../parts.js';
import { onPulse, pulse } from '../pulse.js';
import { sum } from '../rates.js';
import { href } from '../router.js';

/** @import { Chart } from '../chart.js' */
/** @import { Values } from '../rates.js' */
/** @import { Visit } from '../router.js' */
/** @import { Gauge, Overview } from '../types.js' */

const protocols = [['mqtt', 'MQTT', 'blue'], ['stomp', 'STOMP', 'violet'], ['link', 'Link', 'green'], ['admin', 'Test', 'amber']];
const trafficSeries = protocols.flatMap(([protocol, label, color]) => [
  { key: `${protocol} guaranteed`, label: `${label} Guaranteed`, color },
  { key: `${protocol} direct`, label: `${label} Direct`, color, isDashed: true },
]);

/** @param {Values} values */
const total = (values) => sum(Object.values(values));
const perSecond = { headline: (/** @type {Values} */ values) => rate(total(values)), format: compact, least: 2 };

/** @type {Chart[]} */
const charts = [
  { title: 'Messages in', valuesOf: (s) => s.received, series: trafficSeries, ...perSecond, idle: 'Nothing is being published' },
  { title: 'Messages out', valuesOf: (s) => s.sent, series: trafficSeries, ...perSecond, idle: 'Nothing is being delivered' },
  {
    title: 'Backlog', valuesOf: (s) => s.backlog, headline: (values) => count(total(values)), format: compact, least: 10, idle: '',
    series: [
      { key: 'waiting', label: 'For subscribers', color: 'blue', isAlwaysShown: true },
      { key: 'dead_letters', label: 'Dead letters', color: 'red' },
      { key: 'outbox', label: 'Between members', color: 'green' },
    ],
  },
  {
    title: 'Refusals and losses', valuesOf: (s) => s.setbacks, ...perSecond, idle: 'Nothing is being refused or lost',
    series: Object.entries({ refused: 'red', dead_lettered: 'amber', missed: 'violet', discarded: 'blue', expired: 'green' })
      .map(([key, color]) => ({ key, label: capital(words(key)), color })),
  },
  {
    title: 'Commit latency', valuesOf: (s) => s.latency, headline: (values) => duration(values.p50), format: duration, least: 0.001,
    idle: 'Nothing is being committed',
    series: [{ key: 'p50', label: 'Median', color: 'blue' }, { key: 'p90', label: '90%', color: 'violet', isDashed: true }, { key: 'p99', label: '99%', color: 'amber', isDashed: true }],
  },
];

/** @param {string} label @param {Gauge} gauge */
function usage(label, { bytes: used, limit_bytes: limit }) {
  return limit > 0 && h('div', { class: 'usage' },
    h('span', {}, label), h('span', { class: 'muted' }, `${bytes(used)} of ${bytes(limit)}`), meter(used / limit));
}

/** @param {Overview} o */
function holdings(o) {
  /** @param {string} label @param {number} n @param {string} page */
  const figure = (label, n, page) => h('a', { href: href(page) }, h('strong', {}, n < 1e6 ? count(n) : compact(n)), label);
  const causes = Object.entries(o.refused).filter(([, n]) => n > 0).sort((a, b) => b[1] - a[1]);
  return [
    h('div', { class: 'figures' },
      figure('Connections', sum(o.listeners.map((l) => l.connections)), 'clients'),
      figure('Subscriptions', o.subscriptions, 'subscriptions'),
      figure('Retained', o.retained, 'retained')),
    usage('Store', o.store), usage('Memory', o.memory),
    causes.length > 0 && h('p', { class: 'aside' }, `Refused since the start: ${causes.map(([cause, n]) => `${count(n)} ${words(cause)}`).join(', ')}`),
  ];
}

function finder() {
  const topic = input({ type: 'search', required: true, placeholder: 'Where did my message go? Enter its topic', 'aria-label': 'A topic to explain or trace' });
  const trace = h('button', { class: 'button' }, 'Trace');
  return form({ class: 'finder', role: 'search' }, (event) => {
    const wantsTrace = (event instanceof SubmitEvent && event.submitter === trace) || /[#+]/.test(topic.value);
    location.hash = wantsTrace ? href('trace', { filter: topic.value }) : href('explain', { topic: topic.value });
  }, topic, h('button', { class: 'button' }, 'Explain'), trace);
}

/** @param {Visit} visit */
export function showOverview({ root, signal }) {
  const lead = h('span');
  const concerns = h('section', { class: 'card attention', tabindex: -1, 'aria-label': 'Needs attention' });
  const held = h('section', { class: 'card holdings', 'aria-label': 'What the gateway holds' });
  const pictures = charts.map(liveChart);
  const flow = liveFlow(signal);
  const figures = h('div', { class: 'stack' }, h('div', { class: 'charts' }, pictures.map((p) => p.element), held), flow.element);
  let showsAll = false;

  function toggle() {
    showsAll = !showsAll;
    draw();
  }

  function draw() {
    const { overview, error } = pulse;
    figures.hidden = !overview;
    for (const part of [concerns, figures]) part.classList.toggle('stale', Boolean(overview && error));
    if (!overview) return update(concerns, empty('Waiting for the gateway', 'This page fills in as soon as it answers.'));
    update(lead, overview.members > 1 ? `A cluster, in which ${overview.members_answering} of ${overview.members} members answer.` : 'What the gateway is doing now.');
    update(concerns, attention(overview, showsAll, toggle));
    update(held, holdings(overview));
    for (const picture of [...pictures, flow]) picture.draw();
  }

  root.append(pageHead('Overview', lead, finder()), concerns, figures);
  onPulse(draw, signal);
  draw();
}
