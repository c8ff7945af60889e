// Asks again and again, while the tab can be seen.
import { events } from './api.js';

// However slow a question is, the gateway spends at most this part of its time on it.
const dutyCycle = 1 / 10;
const longestRestMs = 30_000;

/**
 * Loads now, after every change, and at intervals. A new load aborts the one before, so a stale answer is never shown.
 * @template T
 * @param {{signal: AbortSignal, intervalMs: () => number, load: (signal: AbortSignal) => Promise<T>,
 *   show: (answer: T) => void, fail: (error: unknown) => void, isCheap?: boolean}} job
 * @returns {() => Promise<void>} what loads at once.
 */
export function poll({ signal, intervalMs, load, show, fail, isCheap }) {
  let timer = 0;
  let running = new AbortController();

  function stop() {
    window.clearTimeout(timer);
    running.abort();
  }

  async function run() {
    stop();
    if (signal.aborted) return;
    const mine = (running = new AbortController()).signal;
    const started = performance.now();
    const deliver = await load(mine).then((answer) => () => show(answer), (error) => () => fail(error));
    if (mine.aborted) return;
    const restMs = isCheap ? 0 : Math.min((performance.now() - started) / dutyCycle, longestRestMs);
    timer = window.setTimeout(() => document.hidden || run(), Math.max(intervalMs(), restMs));
    deliver();
  }

  signal.addEventListener('abort', stop);
  events.addEventListener('changed', run, { signal });
  document.addEventListener('visibilitychange', () => document.hidden || run(), { signal });
  run();
  return run;
}
