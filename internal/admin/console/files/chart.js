// A chart of a few series over time. Its coordinates are percentages, so it fits any width without being drawn again.
import { h, svg, update } from './dom.js';
import { clock } from './format.js';
import { historyMs, pulse } from './pulse.js';

/** @import { Sample, Values } from './rates.js' */
/** @typedef {{key: string, label: string, color: string, isDashed?: boolean, isAlwaysShown?: boolean}} Series */

/**
 * least is the lowest top of its scale, and idle what the legend says when no series has anything.
 * @typedef {{title: string, valuesOf: (sample: Sample) => Values, series: Series[], headline: (values: Values) => string,
 *   format: (n: number) => string, least: number, idle: string}} Chart
 */

const shortestSpanMs = 30_000;

/** The next round number whose half is round too. @param {number} n */
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= n) ?? 10);
}

/**
 * Splits a series where it has no value or the gateway was not heard, so that a line never bridges what is unknown.
 * @param {Sample[]} samples @param {(sample: Sample) => number | undefined} valueOf
 */
function runsOf(samples, valueOf) {
  /** @type {[time: number, value: number][][]} */
  const runs = [[]];
  for (const sample of samples) {
    const value = valueOf(sample);
    if (value === undefined || sample.seconds === 0) runs.push([]);
    if (value !== undefined) runs[runs.length - 1].push([sample.time, value]);
  }
  return runs.filter((run) => run.length > 0);
}

/** @param {Chart} chart @param {Series[]} series @param {number} end @param {number} spanMs @param {Sample | undefined} pointed */
function plot({ valuesOf, least, format }, series, end, spanMs, pointed) {
  const top = roundUp(Math.max(least, ...pulse.samples.flatMap((s) => series.map(({ key }) => valuesOf(s)[key] ?? 0))));
  /** @param {number} time */
  const x = (time) => (100 - ((end - time) / spanMs) * 100).toFixed(2);
  const curves = series.flatMap(({ key, color, isDashed }) => runsOf(pulse.samples, (s) => valuesOf(s)[key]).map((run) => {
    const line = `M${run.map(([time, value]) => `${x(time)} ${(100 - (value / top) * 100).toFixed(2)}`).join('L')}h0`;
    return svg('g', { class: color },
      !isDashed && svg('path', { class: 'area', d: `${line}V100H${x(run[0][0])}z` }),
      svg('path', { class: isDashed ? 'line dashed' : 'line', d: line }));
  }));
  return [
    [0, 50, 100].map((y) => [
      svg('line', { class: 'rule', x2: '100%', y1: `${y}%`, y2: `${y}%` }),
      svg('text', { x: -8, y: `${y}%`, dy: 4, 'text-anchor': 'end' }, y === 100 ? '0' : format(top * (1 - y / 100))),
    ]),
    svg('text', { y: '100%', dy: 16 }, clock(end - spanMs)),
    svg('text', { x: '100%', y: '100%', dy: 16, 'text-anchor': 'end' }, clock(end)),
    svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' }, curves),
    pointed && svg('line', { class: 'pointer', x1: `${x(pointed.time)}%`, x2: `${x(pointed.time)}%`, y2: '100%' }),
  ];
}

/** @param {Chart} chart */
export function liveChart(chart) {
  const head = h('header');
  const picture = svg('svg', { class: 'plot', 'aria-hidden': 'true' }); // the legend has its figures as text
  const legend = h('ul', { class: 'legend' });
  /** Where the pointer is, from 0 at the left to 1. @type {number | undefined} */
  let across;

  function draw() {
    const { samples } = pulse;
    const latest = samples.at(-1);
    if (!latest) return;
    const spanMs = Math.min(Math.max(latest.time - samples[0].time, shortestSpanMs), historyMs);
    const time = latest.time - (1 - (across ?? 1)) * spanMs;
    const pointed = across === undefined ? undefined : samples.reduce((a, b) => (Math.abs(b.time - time) < Math.abs(a.time - time) ? b : a));
    const values = chart.valuesOf(pointed ?? latest);
    const series = chart.series.filter(({ key, isAlwaysShown }) => isAlwaysShown || samples.some((s) => chart.valuesOf(s)[key] > 0));
    update(head, h('h2', {}, chart.title, pointed && h('span', { class: 'muted' }, ` at ${clock(pointed.time)}`)),
      h('strong', {}, Object.keys(values).length ? chart.headline(values) : '–'));
    update(picture, plot(chart, series, latest.time, spanMs, pointed));
    update(legend, series.length === 0 && h('li', {}, latest.seconds ? chart.idle : 'Measuring…'),
      series.map(({ key, label, color, isDashed }) => h('li', {},
        h('i', { class: isDashed ? `${color} dashed` : color }), label, h('b', {}, key in values ? chart.format(values[key]) : '–'))));
  }

  picture.addEventListener('pointermove', (event) => {
    const box = picture.getBoundingClientRect();
    across = (event.clientX - box.left) / box.width;
    draw();
  });
  picture.addEventListener('pointerleave', () => {
    across = undefined;
    draw();
  });
  return { element: h('section', { class: 'card chart' }, head, picture, legend), draw };
}
