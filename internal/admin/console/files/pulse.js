// Follows the gateway's overview on every page, so that the charts have a past when the reader comes back to them.
import { get } from './api.js';
import { poll } from './poll.js';
import { sampleOf } from './rates.js';

/** @import { Overview } from './types.js' */
/** @import { Sample } from './rates.js' */

export const historyMs = 5 * 60_000;
const intervalMs = 2000;
const firstIntervalMs = 1000;

export const pulse = {
  /** The latest answer. @type {Overview | undefined} */
  overview: undefined,
  /** Why the latest question had none. @type {unknown} */
  error: undefined,
  /** Oldest first. @type {Sample[]} */
  samples: [],
};

const beats = new EventTarget();

/** @param {() => void} listener @param {AbortSignal} signal */
export function onPulse(listener, signal) {
  beats.addEventListener('beat', listener, { signal });
}

/** Until the gateway has said, it is left to refuse a change itself. */
export const mayChange = () => pulse.overview?.may_change ?? true;

/** @param {AbortSignal} signal */
export function startPulse(signal) {
  Object.assign(pulse, { overview: undefined, error: undefined, samples: [] });
  /** What the latest sample was taken from. @type {Overview | undefined} */
  let sampled;
  poll({
    signal,
    isCheap: true,
    intervalMs: () => (pulse.samples.length < 5 ? firstIntervalMs : intervalMs),
    load: (signal) => /** @type {Promise<Overview>} */ (get('/overview', {}, signal)),
    show(overview) {
      const time = Date.parse(overview.time);
      // An answer just after another, as a change brings about, would make a spike of a few messages.
      if (!sampled || Math.abs(time - Date.parse(sampled.time)) > firstIntervalMs / 2) {
        pulse.samples = [...pulse.samples.filter((s) => s.time < time && s.time >= time - historyMs), sampleOf(sampled, overview)];
        sampled = overview;
      }
      Object.assign(pulse, { overview, error: undefined });
      beats.dispatchEvent(new Event('beat'));
    },
    fail(error) {
      pulse.error = error;
      beats.dispatchEvent(new Event('beat'));
    },
  });
}
