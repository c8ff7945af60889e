// Turns two readings of the gateway's totals into what happened between them.

/** @import { Overview, Flow, Commits } from './types.js' */

/**
 * A point of each chart, by series. Where it does not continue the one before, it has gauges but no rates, and seconds is 0.
 * @typedef {{time: number, seconds: number, received: Values, sent: Values, backlog: Values, setbacks: Values, latency: Values, flows: Values}} Sample
 * @typedef {Record<string, number>} Values
 */

// An average over a longer silence, such as that of a hidden tab, would pass for a measurement.
const longestStepSeconds = 20;

/** @param {Flow} flow */
export const flowKey = ({ from, to }) => JSON.stringify([from.kind, from.name, to.kind, to.name]);

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {Overview} o @param {'received' | 'sent'} way */
function traffic(o, way) {
  /** @type {Values} */
  const totals = {};
  for (const listener of o.listeners) {
    for (const kind of /** @type {const} */ (['guaranteed', 'direct'])) {
      const key = `${listener.protocol} ${kind}`;
      totals[key] = (totals[key] ?? 0) + listener[way][kind];
    }
  }
  return totals;
}

/** @param {Overview} o @returns {Values} */
function setbacks(o) {
  const { missed, discarded, expired } = o;
  return { refused: sum(Object.values(o.refused)), dead_lettered: sum(Object.values(o.dead_lettered)), missed, discarded, expired };
}

/** @param {Overview} o */
const flows = (o) => Object.fromEntries(o.flows.map((flow) => [flowKey(flow), flow.messages]));

/**
 * Interpolates within a bucket. One beyond the last bound is said to be at it.
 * @param {number[]} counts @param {number[]} bounds @param {number} fraction
 */
export function percentile(counts, bounds, fraction) {
  let rank = fraction * sum(counts);
  for (const [i, upper] of bounds.entries()) {
    const lower = bounds[i - 1] ?? 0;
    if (counts[i] > 0 && rank <= counts[i]) return lower + ((upper - lower) * rank) / counts[i];
    rank -= counts[i];
  }
  return bounds[bounds.length - 1];
}

/** @param {Commits} before @param {Commits} now @returns {Values} */
function latency(before, now) {
  const counts = now.buckets.map((n, i) => Math.max(n - before.buckets[i], 0));
  if (sum(counts) === 0) return {};
  return Object.fromEntries([50, 90, 99].map((p) => [`p${p}`, percentile(counts, now.bounds_seconds, p / 100)]));
}

/** @param {Overview | undefined} before @param {Overview} now @returns {Sample} */
export function sampleOf(before, now) {
  const time = Date.parse(now.time);
  const { messages, dead_letters, outbox } = now.backlog;
  const backlog = { waiting: Math.max(messages - dead_letters, 0), dead_letters, outbox };
  const seconds = before ? (time - Date.parse(before.time)) / 1000 : 0;
  if (!before || before.epoch !== now.epoch || seconds <= 0 || seconds > longestStepSeconds) {
    return { time, seconds: 0, backlog, received: {}, sent: {}, setbacks: {}, latency: {}, flows: {} };
  }
  /** @param {(o: Overview) => Values} totalsOf */
  const rates = (totalsOf) => {
    const earlier = totalsOf(before);
    return Object.fromEntries(Object.entries(totalsOf(now)).map(([key, n]) => [key, Math.max(n - (earlier[key] ?? 0), 0) / seconds]));
  };
  return {
    time, seconds, backlog,
    received: rates((o) => traffic(o, 'received')),
    sent: rates((o) => traffic(o, 'sent')),
    setbacks: rates(setbacks),
    latency: latency(before.commits, now.commits),
    flows: rates(flows),
  };
}

/** The mean rate of each flow over the latest samples. @param {Sample[]} samples @param {number} most @returns {Values} */
export function meanFlows(samples, most) {
  const latest = samples.slice(samples.findLastIndex((s) => s.seconds === 0) + 1).slice(-most);
  const seconds = sum(latest.map((s) => s.seconds));
  /** @type {Values} */
  const means = {};
  for (const sample of latest) {
    for (const [key, rate] of Object.entries(sample.flows)) means[key] = (means[key] ?? 0) + (rate * sample.seconds) / seconds;
  }
  return means;
}
