// The URL's fragment names a page and its state, as in #/clients?search=meter.

/** @typedef {Record<string, string | number | undefined>} Query */

/**
 * What a page is given. Its signal aborts when the reader leaves it.
 * @typedef {{root: HTMLElement, params: Record<string, string>, signal: AbortSignal}} Visit
 */

/** Leaves out what is empty. URLSearchParams would write a space as +, which the API can take for a wildcard. @param {Query} query */
export function encodeQuery(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [`${name}=${encodeURIComponent(value)}`] : []));
  return pairs.length ? `?${pairs.join('&')}` : '';
}

/** @param {string} page @param {Query} [query] */
export const href = (page, query = {}) => `#/${page}${encodeQuery(query)}`;

export function current() {
  const [, page = '', query = ''] = /^#\/([^?]*)(?:\?(.*))?$/s.exec(location.hash) ?? [];
  return { page, params: Object.fromEntries(new URLSearchParams(query.replaceAll('+', '%2B'))) };
}

/**
 * Notes a page's new state in the URL, without showing it anew.
 * @param {Query} query @param {boolean} isStep makes Back undo it. @param {unknown} [state] is kept with that step.
 */
export function remember(query, isStep, state = null) {
  const url = href(current().page, query);
  if (isStep && url !== location.hash) history.pushState(state, '', url);
  else history.replaceState(state, '', url);
}
