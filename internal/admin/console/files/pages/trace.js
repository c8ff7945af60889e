// Follows messages as they pass.
import { APIError, reasonOf, trace } from '../api.js';
import { h, update } from '../dom.js';
import { count, plural } from '../format.js';
import { icon } from '../icons.js';
import { Journeys, mostRows } from '../journeys.js';
import { badge, button, checkbox, empty, failure, field, form, input, muted, pageHead, valuesOf } from '../parts.js';
import { remember } from '../router.js';
import { traceHead, traceRow } from './trace-rows.js';

/** @import { Visit } from '../router.js' */
/** @typedef {{journeys: Journeys, isLive: boolean, error?: unknown}} Feed */

const frameMs = 250;
const retryMs = 2000;
// Rows hold still for this long after the pointer has moved over them, so that one can be clicked.
const holdMs = 1500;

/**
 * Fills a feed until the signal aborts, and starts again whenever the stream is lost.
 * @param {Feed} feed @param {Record<string, string>} query @param {AbortSignal} signal
 */
async function follow(feed, query, signal) {
  while (!signal.aborted) {
    let reason = 'the gateway ended the trace';
    try {
      await trace(query, signal, () => Object.assign(feed, { isLive: true, error: undefined }), (event) => {
        if (event.type === 'end') reason = event.reason;
        else feed.journeys.add(event);
      });
    } catch (error) {
      feed.error = error;
      reason = reasonOf(error);
      if (error instanceof APIError && error.status === 400) return;
    }
    if (feed.isLive) feed.journeys.add({ type: 'gap', time: new Date().toISOString(), skipped: 0, reason });
    feed.isLive = false;
    await new Promise((resolve) => window.setTimeout(resolve, retryMs));
  }
}

/** @param {Feed} feed @param {boolean} isPaused */
function statusOf({ journeys, isLive, error }, isPaused) {
  return h('span', { class: 'state' },
    isLive ? badge(isPaused ? 'warning' : 'good', isPaused ? 'Paused' : 'Tracing') : badge(error ? 'critical' : 'plain', error ? 'Stopped' : 'Connecting'),
    muted([
      plural(journeys.messages, 'message'),
      journeys.messages > mostRows && `, the latest ${mostRows} shown`,
      journeys.skipped > 0 && `, ${count(journeys.skipped)} events skipped`,
    ]));
}

/** @param {Visit} visit */
export function showTrace({ root, params, signal }) {
  const tools = h('div', { class: 'tools' });
  const trouble = h('div');
  const rows = h('tbody');
  const table = h('div', { class: 'table trace' }, h('table', { 'aria-label': 'Traced messages, newest first' }, traceHead(), rows));
  const waiting = h('div');
  /** @type {Feed} */
  let feed;
  let stream = new AbortController();
  let isPaused = false;
  let onlyProblems = false;
  let pointedAt = -holdMs;

  /** @param {boolean} [mustMove] shows the latest rows, even if they are held. */
  function draw(mustMove) {
    const { journeys, error } = feed;
    const isHeld = isPaused || performance.now() - pointedAt < holdMs || document.querySelector('dialog, .trace :focus-visible');
    if (mustMove || !isHeld) journeys.shown = [...(onlyProblems ? journeys.problems : journeys.latest)];
    update(tools, statusOf(feed, isPaused), h('div', { class: 'actions' },
      checkbox('Only problems', { checked: onlyProblems, onchange: () => { onlyProblems = !onlyProblems; draw(true); } }),
      button([icon(isPaused ? 'play' : 'pause'), isPaused ? 'Resume' : 'Pause'], () => { isPaused = !isPaused; draw(); }),
      button('Clear', () => { feed.journeys = new Journeys(); draw(); })));
    update(trouble, Boolean(error) && failure(error));
    update(rows, journeys.shown.map(traceRow));
    table.hidden = journeys.shown.length === 0;
    update(waiting, table.hidden && !error && (onlyProblems
      ? empty('No problems so far', 'A message appears here if it is refused, reaches nobody, or fails for a subscriber.')
      : empty('Waiting for a message', 'The trace shows what is published from now on, and keeps nothing from before.')));
  }

  /** @param {Record<string, string>} query */
  function start(query) {
    stream.abort();
    stream = new AbortController();
    feed = { journeys: new Journeys(), isLive: false };
    isPaused = false;
    follow(feed, query, AbortSignal.any([signal, stream.signal]));
    draw();
  }

  const filters = form({ class: 'filters', role: 'search' }, () => {
    remember(valuesOf(filters), true);
    start(valuesOf(filters));
  },
  field('Topic, filter or queue', input({ type: 'search', name: 'filter', value: params.filter, placeholder: 'All, or as in plant/+/temp' })),
  field('Publisher’s client id', input({ type: 'search', name: 'client_id', value: params.client_id, placeholder: 'Any' })),
  h('button', { class: 'button primary' }, 'Trace'));

  rows.addEventListener('pointermove', (event) => (event.movementX || event.movementY) && (pointedAt = performance.now()));
  root.append(pageHead('Live trace', 'Each message as it passes, and what becomes of it for each subscriber.'), filters,
    h('div', { class: 'card list', tabindex: -1 }, tools, trouble, table, waiting));
  start({ filter: params.filter, client_id: params.client_id });
  const timer = window.setInterval(() => document.hidden || draw(), frameMs);
  signal.addEventListener('abort', () => window.clearInterval(timer));
}
