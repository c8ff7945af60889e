// Gathers a trace's events into one journey for each message.
import { isSetback } from './fates.js';

/** @import { Fate, TraceGap, TracedMessage, TracedStep } from './types.js' */

/**
 * A copy is one subscriber's, with its latest fate and how it came to that. version grows with each change to a journey.
 * @typedef {Fate & {steps: {time: string, fate: string, reason?: string, consumer?: string}[]}} Copy
 * @typedef {{key: string, version: number, message: TracedMessage, copies: Map<string, Copy>, gap?: undefined}} Journey
 * @typedef {Journey | {key: string, version: number, gap: TraceGap}} Entry
 */

export const mostRows = 100;
// A step may come long after its message has left the rows, and bring it back as a problem.
const mostFollowed = 5000;
const mostCopies = 200;
const mostSteps = 20;

/** @template T @param {T[]} list @param {T} item */
function prepend(list, item) {
  list.unshift(item);
  list.length = Math.min(list.length, mostRows);
}

export class Journeys {
  /** Newest first. @type {Entry[]} */
  latest = [];
  /** Those that were refused, reached nobody or had a setback, and the gaps. @type {Entry[]} */
  problems = [];
  /** What is on the screen, which is followed however old it is. @type {Entry[]} */
  shown = [];
  messages = 0;
  skipped = 0;
  /** By message id, oldest first. @type {Map<string, Journey>} */
  #followed = new Map();
  #serial = 0;

  /** @param {TracedMessage | TracedStep | TraceGap} event */
  add(event) {
    if (event.type === 'gap') return this.#addGap(event);
    const isRefusal = event.type === 'message' && event.outcome === 'refused'; // whose id, if any, may be used again
    const journey = (isRefusal ? undefined : this.#find(event.message_id)) ?? (event.type === 'message' ? this.#begin(event) : undefined);
    if (!journey) return;
    // In a cluster, each member that a message crosses to tells of it again, with its own subscribers.
    if (event.type === 'message' && !event.crossed) journey.message = event;
    const fates = event.type === 'message' ? event.subscriptions ?? [] : [event];
    for (const fate of fates) this.#note(journey, fate, event);
    journey.version++;
    const isProblem = isRefusal || fates.some((f) => isSetback(f.fate)) || (journey.copies.size === 0 && !journey.message.crossed);
    if (isProblem && !this.problems.includes(journey)) prepend(this.problems, journey);
  }

  /** @param {string} id */
  #find(id) {
    /** @param {Entry} e @returns {e is Journey} */
    const isIt = (e) => !e.gap && e.message.message_id === id && e.message.outcome !== 'refused';
    return this.#followed.get(id) ?? this.shown.find(isIt);
  }

  /** @param {TracedMessage} message */
  #begin(message) {
    /** @type {Journey} */
    const journey = { key: String(++this.#serial), version: 0, message, copies: new Map() };
    this.messages++;
    prepend(this.latest, journey);
    if (message.outcome !== 'refused') this.#followed.set(message.message_id, journey);
    if (this.#followed.size > mostFollowed) this.#followed.delete(this.#followed.keys().next().value ?? '');
    return journey;
  }

  /** @param {Journey} journey @param {Fate} fate @param {TracedMessage | TracedStep} event */
  #note({ copies }, fate, { type, time }) {
    const copy = copies.get(fate.id) ?? { ...fate, steps: [] };
    if (copies.size >= mostCopies && !copies.has(fate.id)) return;
    copies.set(fate.id, Object.assign(copy, { fate: fate.fate, reason: fate.reason }));
    if (copy.steps.at(-1)?.fate === fate.fate && copy.steps.length === 1) copy.steps.pop(); // the plan, now carried out
    if (copy.steps.length >= mostSteps) copy.steps.splice(1, 1);
    const consumer = type === 'step' && fate.client_id !== copy.client_id ? fate.client_id : undefined;
    copy.steps.push({ time, fate: fate.fate, reason: fate.reason, consumer });
  }

  /** Gaps in a row are one, so that they never crowd out the messages. @param {TraceGap} gap */
  #addGap(gap) {
    this.skipped += gap.skipped;
    for (const list of [this.latest, this.problems]) {
      const [newest] = list;
      if (newest?.gap?.reason === gap.reason) {
        newest.gap = { ...gap, skipped: newest.gap.skipped + gap.skipped };
        newest.version++;
      } else {
        prepend(list, { key: String(++this.#serial), version: 0, gap });
      }
    }
  }
}
