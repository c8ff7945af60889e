// Calls the admin API. The token lives in this tab's session storage, and leaves it only in a header.
import { encodeQuery } from './router.js';
import { stored } from './storage.js';

/** @import { Query } from './router.js' */
/** @import { TraceEvent } from './types.js' */

// Relative, so that a proxy may serve the console under a path.
const base = 'api/v1';
const keptToken = stored('sessionStorage', 'pontoon.token');
const readTimeoutMs = 15_000;

/** Tells of "unauthorized", when the token is missing or no longer good, and of "changed", after a change. */
export const events = new EventTarget();

export class APIError extends Error {
  /** @param {number} status is 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Error ? error.message : String(error));

export const hasToken = () => keptToken.get() !== null;
export const forgetToken = () => keptToken.set(null);

/** Keeps a token if the gateway takes it. @param {string} token */
export async function signIn(token) {
  await request('GET', '/cluster', { token }); // which answers even while the store is recovered
  keptToken.set(token);
}

/**
 * @param {string} method @param {string} route
 * @param {{body?: object, signal?: AbortSignal, token?: string}} options
 */
async function request(method, route, { body, signal, token }) {
  const headers = new Headers(body && { 'Content-Type': 'application/json' });
  const shown = token ?? keptToken.get();
  // A header is bytes, and the gateway compares those of UTF-8.
  if (shown) headers.set('Authorization', `Bearer ${String.fromCharCode(...new TextEncoder().encode(shown))}`);
  const response = await fetch(base + route, { method, headers, signal, body: JSON.stringify(body), cache: 'no-store' }).catch(() => {
    throw new APIError(0, 'the gateway does not answer');
  });
  if (response.ok) return response;
  if (response.status === 401 && token === undefined) events.dispatchEvent(new Event('unauthorized'));
  const reply = await response.json().catch(() => ({})); // a proxy's error is not JSON
  throw new APIError(response.status, reply.error ?? `the gateway answers with status ${response.status}`);
}

/** @param {AbortSignal} signal */
const timed = (signal) => AbortSignal.any([signal, AbortSignal.timeout(readTimeoutMs)]);

/** @template T @param {string} route @param {Query} query @param {AbortSignal} signal @returns {Promise<T>} */
export async function get(route, query, signal) {
  return (await request('GET', route + encodeQuery(query), { signal: timed(signal) })).json();
}

/** Posts a question that changes nothing. @template T @param {string} route @param {object} body @param {AbortSignal} signal @returns {Promise<T>} */
export async function ask(route, body, signal) {
  return (await request('POST', route, { body, signal: timed(signal) })).json();
}

/**
 * Has no time limit and outlasts its page, since a replay stops when its caller goes away.
 * @template T @param {string} method @param {string} route @param {object} [body] @returns {Promise<T>}
 */
export async function change(method, route, body) {
  try {
    return await (await request(method, route, { body })).json();
  } finally {
    events.dispatchEvent(new Event('changed')); // one that fails may have got halfway
  }
}

/**
 * Reads a trace until it ends. EventSource would do, if it could send a token.
 * @param {Query} query @param {AbortSignal} signal @param {() => void} begun @param {(event: TraceEvent) => void} tell
 */
export async function trace(query, signal, begun, tell) {
  const response = await request('GET', `/trace${encodeQuery(query)}`, { signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  begun();
  for (let rest = ''; reader;) {
    const { done, value } = await reader.read().catch(() => {
      throw new APIError(0, 'the connection was lost');
    });
    if (done) return;
    const lines = (rest + value).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      if (line.startsWith('data:')) tell(JSON.parse(line.slice('data:'.length)));
    }
  }
}
