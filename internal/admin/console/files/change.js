// The one way in which a button changes the gateway: ask, send, and report.
import { change, reasonOf } from './api.js';
import { closeDialogs, confirm } from './dialog.js';
import { count, plural, shorten } from './format.js';
import { button } from './parts.js';
import { mayChange } from './pulse.js';
import { toast } from './toast.js';

/** @import { Question } from './dialog.js' */
/** @import { Outcome } from './types.js' */
/** @typedef {{method: string, route: string, body?: object, question?: Question, done?: () => void}} Order */

const patienceMs = 600;

/** The orders under way, so that a double click sends one. @type {Set<string>} */
const underWay = new Set();

/** The properties of a control that changes something. */
export const changing = () => (mayChange() ? {} : { disabled: true, title: 'This token is read-only' });

/** @param {Outcome} o */
function describe(o) {
  if (o.replayed !== undefined) {
    const causes = Object.entries(o.why ?? {}).map(([cause, n]) => `${shorten(cause, 200)} (${count(n)})`).join('; ');
    return `Replayed ${plural(o.replayed, 'dead letter')}.${o.remaining ? ` ${count(o.remaining)} stayed behind${causes && `: ${causes}`}.` : ''}`;
  }
  if (o.purged !== undefined) return `Purged ${plural(o.purged, 'message')}.`;
  if (o.disconnected) return `Ended ${plural(o.disconnected, 'connection')}.`;
  if (o.deleted) return 'Deleted.';
  if (o.destination === undefined) return 'Done.';
  return `${o.paused?.length ? `Paused ${o.paused.join(' and ')}` : 'Nothing is paused'} at ${shorten(o.destination, 100)}.`;
}

/** @param {Order} order */
export async function carryOut({ method, route, body, question, done }) {
  const key = JSON.stringify([method, route, body]);
  if (underWay.has(key) || (question && !(await confirm(question)))) return;
  closeDialogs();
  underWay.add(key);
  /** @type {HTMLElement | undefined} */
  let working;
  const timer = window.setTimeout(() => (working = toast('info', 'Working. Keep this tab open until it is done.')), patienceMs);
  try {
    const outcome = /** @type {Outcome} */ (await change(method, route, body));
    toast(outcome.remaining ? 'warning' : 'good', describe(outcome));
    done?.();
  } catch (error) {
    toast('critical', `That failed: ${reasonOf(error)}.`);
  } finally {
    window.clearTimeout(timer);
    working?.remove();
    underWay.delete(key);
  }
}

/** @param {string} label @param {Order} order @param {boolean} [isPossible] */
export function changeButton(label, order, isPossible = true) {
  const isHarmful = order.question && !order.question.isHarmless;
  return button(label, () => carryOut(order), {
    class: `button${isHarmful ? ' harmful' : ''}`, 'data-key': `${order.method} ${order.route}`, disabled: !isPossible, ...changing(),
  });
}
