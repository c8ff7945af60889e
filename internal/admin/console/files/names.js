// How subscriptions and destinations are named, in the console and in its requests.
import { href } from './router.js';

/** @typedef {{id: string, kind: string, name: string, client_id: string}} Named */

/** @param {string} id */
const isQueue = (id) => id.startsWith('queue.');

/** The page of a subscription or queue. @param {string} id */
export const backlogHref = (id) => href(isQueue(id) ? 'queues' : 'subscriptions', { id });

/** Its route in the API. @param {string} id */
export const backlogRoute = (id) => `/${isQueue(id) ? 'queues' : 'subscriptions'}/${encodeURIComponent(id)}`;

/** What an operator would call it. @param {Named} s */
export function titleOf(s) {
  if (s.kind === 'session') return s.client_id || s.id;
  if (s.kind === 'subscription') return [s.client_id, s.name].filter(Boolean).join(' · ') || s.id;
  return s.name || s.id;
}

/** @type {Record<string, string>} */
const kinds = { session: 'MQTT session', group: 'shared group', link: 'link outbox', work: 'units of work' };

/** @param {{kind: string}} s */
export const kindOf = (s) => kinds[s.kind] ?? s.kind;

/**
 * Writes a topic or filter so that the API cannot take it for a STOMP destination, and without the group that shares it.
 * @param {string} topic
 */
export function destinationOf(topic) {
  const name = topic.replace(/^\$share\/[^/]*\//, '');
  return /^\/(topic|queue)\//.test(name) ? `/topic/${name}` : name;
}
