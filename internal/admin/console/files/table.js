// A table, which becomes a list of cards on a narrow screen.
import { h } from './dom.js';

/** @import { Child } from './dom.js' */

/**
 * kind is "main" for what names the row, "number", "wide" for prose, "pick" for a checkbox, or "actions".
 * @template T @typedef {{title: string, kind?: string, head?: Child, cell: (row: T) => Child}} Column
 */

/** @template T @param {Column<T>[]} columns @param {T} row */
export function cellsOf(columns, row) {
  return columns.map(({ title, kind, cell }) => h('td', { class: kind, 'data-title': title }, cell(row)));
}

/** @template T @param {Column<T>[]} columns */
export function headOf(columns) {
  return h('thead', {}, h('tr', {}, columns.map(({ title, kind, head }) =>
    h('th', { class: kind, scope: 'col' }, head ?? (kind === 'actions' ? h('span', { class: 'spoken' }, title) : title)))));
}

/** @template T @param {string} label @param {Column<T>[]} columns @param {T[]} rows @param {(row: T) => string} keyOf */
export function table(label, columns, rows, keyOf) {
  return h('div', { class: 'table' }, h('table', { 'aria-label': label }, headOf(columns),
    h('tbody', {}, rows.map((row) => h('tr', { 'data-key': keyOf(row) }, cellsOf(columns, row))))));
}

/**
 * The column of a cluster's members, or none for a lone gateway.
 * @template {{member?: number, parts?: number}} T @param {T[]} rows @returns {Column<T>[]}
 */
export function memberColumn(rows) {
  if (!rows.some((row) => row.member !== undefined || row.parts)) return [];
  return [{ title: 'Member', kind: 'number', cell: (row) => (row.parts ? `${row.parts} parts` : row.member) }];
}
