// A list that is searched and paged. It holds one page of rows, however many the gateway has, and keeps its place in the URL.
import { get } from './api.js';
import { h, update } from './dom.js';
import { count } from './format.js';
import { afterTyping, button, empty, failure, field, form, input, valuesOf } from './parts.js';
import { poll } from './poll.js';
import { remember } from './router.js';
import { table } from './table.js';

/** @import { Child } from './dom.js' */
/** @import { Query, Visit } from './router.js' */
/** @import { Column } from './table.js' */
/** @import { List } from './types.js' */
/** @typedef {Record<string, string>} Filters */
/** @template T @typedef {(filters: Filters, cursor: string, limit: number, signal: AbortSignal) => Promise<List<T>>} Source */

const pageRows = 50;
const refreshMs = 3000;

/** @template T @param {string} route @param {(filters: Filters) => Query} [queryOf] @returns {Source<T>} */
export function pagesOf(route, queryOf = (filters) => filters) {
  return (filters, cursor, limit, signal) => get(route, { ...queryOf(filters), cursor, limit }, signal);
}

/** @template T @param {string} route answers in one page. @returns {(signal: AbortSignal) => Promise<T[]>} */
export function itemsOf(route) {
  return async (signal) => /** @type {List<T>} */ (await get(route, {}, signal)).items;
}

/** Searches and pages rows that come all at once. @template T @param {(signal: AbortSignal) => Promise<T[]>} load @param {(row: T) => string} textOf @returns {Source<T>} */
export function slicesOf(load, textOf) {
  return async ({ search = '' }, cursor, limit, signal) => {
    const all = (await load(signal)).filter((row) => textOf(row).includes(search));
    const end = Number(cursor) + limit;
    return { items: all.slice(Number(cursor), end), next: end < all.length ? String(end) : '' };
  };
}

/** @param {Visit} visit @param {string} placeholder @param {string} [label] */
export function searchField({ params }, placeholder, label = 'Search') {
  return field(label, input({ type: 'search', name: 'search', value: params.search, placeholder }));
}

/** A page from the gateway may be short, and yet not the last. @template T @param {Source<T>} source @param {Filters} filters @param {string} cursor @param {AbortSignal} signal */
async function fullPage(source, filters, cursor, signal) {
  const page = await source(filters, cursor, pageRows, signal);
  while (page.next && page.items.length < pageRows) {
    const more = await source(filters, page.next, pageRows - page.items.length, signal);
    page.items.push(...more.items);
    page.next = more.next;
  }
  return page;
}

/**
 * Cursors lead only forward, so each step in the browser's history carries those of the pages before it.
 * @returns {string[]}
 */
const earlierCursors = () => history.state ?? [];

/**
 * @template T
 * @param {Visit} visit
 * @param {{noun: string, source: Source<T>, keyOf: (row: T) => string, columns: (rows: T[], filters: Filters) => Column<T>[], none: [string, string],
 *   filters?: Child, fixed?: Filters, tools?: (rows: T[], filters: Filters) => Child}} options
 *   none says why there are no rows, and fixed has the page's other parameters.
 */
export function pagedList({ params, signal }, options) {
  const refilter = () => go(valuesOf(search), '', 1, []);
  const search = form({ class: 'filters', role: 'search', hidden: !options.filters, oninput: afterTyping(refilter, signal) }, refilter, options.filters);
  const body = h('div', { class: 'card list', tabindex: -1, 'aria-busy': 'true' }, h('div', { class: 'empty' }, 'Loading…'));
  // From the URL, since a text box drops the line breaks that a name may have.
  let filters = Object.fromEntries(Object.keys(valuesOf(search)).map((key) => [key, params[key] ?? '']));
  let { cursor = '' } = params;
  let number = Number(params.page) || 1;
  /** What is shown, with what it was asked for by. @type {List<T> & {filters: Filters} | undefined} */
  let page;

  /** @param {Filters} newFilters @param {string} newCursor @param {number} newNumber @param {string[]} earlier */
  function go(newFilters, newCursor, newNumber, earlier) {
    const isStep = newCursor !== cursor;
    [filters, cursor, number] = [newFilters, newCursor, newNumber];
    remember({ ...options.fixed, ...filters, page: cursor && number, cursor }, isStep, earlier);
    body.setAttribute('aria-busy', 'true');
    reload().then(() => isStep && body.getBoundingClientRect().top < 0 && search.parentElement?.scrollIntoView());
  }

  /** @param {List<T>} shown */
  function pager({ items, next }) {
    const earlier = earlierCursors();
    const first = (number - 1) * pageRows + 1;
    /** @param {string} label @param {unknown} isPossible @param {() => void} move */
    const step = (label, isPossible, move) => // not disabled, which would drop the focus on the last page
      button(label, () => isPossible && !body.hasAttribute('aria-busy') && move(), { 'aria-disabled': String(!isPossible) });
    return h('nav', { class: 'pager', 'aria-label': `Pages of ${options.noun}` },
      h('span', { role: 'status' }, items.length > 0 && `Rows ${count(first)} to ${count(first + items.length - 1)}${next ? ', and more' : ''}`),
      Boolean(cursor || next) && h('div', { class: 'actions' },
        step('First', cursor, () => go(filters, '', 1, [])),
        step('Previous', earlier.length, () => go(filters, earlier[earlier.length - 1], number - 1, earlier.slice(0, -1))),
        step('Next', next, () => go(filters, next, number + 1, [...earlier, cursor]))));
  }

  function nothing() {
    if (cursor) return empty(`No more ${options.noun}`, 'This page is past the end of the list.');
    return Object.values(filters).some(Boolean) ? empty(`No ${options.noun} match`, 'Capital and small letters differ.') : empty(...options.none);
  }

  /** @param {unknown} [error] */
  function draw(error) {
    const hasRows = Boolean(page?.items.length);
    update(body, Boolean(error) && failure(error),
      !page && Boolean(cursor) && pager({ items: [], next: '' }),
      page && [
        hasRows && options.tools && h('div', { class: 'tools', 'data-key': 'tools' }, options.tools(page.items, page.filters)),
        h('div', { 'data-key': 'rows' }, hasRows ? table(options.noun, options.columns(page.items, page.filters), page.items, options.keyOf) : nothing()),
        (hasRows || Boolean(cursor)) && pager(page),
      ]);
  }

  const reload = poll({
    signal,
    intervalMs: () => refreshMs,
    load: async (signal) => ({ filters, ...(await fullPage(options.source, filters, cursor, signal)) }),
    show(answer) {
      page = answer;
      body.removeAttribute('aria-busy');
      draw();
    },
    fail(error) {
      if (body.hasAttribute('aria-busy')) page = undefined; // its rows answer another question
      body.removeAttribute('aria-busy');
      draw(error);
    },
  });
  return { element: h('div', { class: 'stack' }, search, body), redraw: () => draw() };
}
