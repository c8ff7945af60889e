// Arranges stations in four columns: where messages come in, topics, queues and groups, and where they go out.
import { flowKey, sum } from './rates.js';

/** @import { Values } from './rates.js' */
/** @import { Overview, Station } from './types.js' */

/**
 * A box is a station, or of the kind "more" for those that are folded away, or a "lane" that leads routes past a column.
 * @typedef {Station & {key: string, column: number, y: number, height: number, rateIn: number, rateOut: number, weight: number, folded: number}} Box
 * @typedef {{from: Box, to: Box, rate: number, boxes: Box[]}} Route
 */

const boxHeight = 44;
const laneHeight = 6;
const gap = 10;

/** @param {Station} station @param {boolean} isSource */
function columnOf({ kind }, isSource) {
  if (kind === 'topic') return 1;
  if (kind === 'queue' || kind === 'group') return 2;
  return isSource ? 0 : 3;
}

/** @param {Map<string, Box>} boxes @param {number} column @param {Station} station */
function boxAt(boxes, column, { kind, name }) {
  const key = `${column} ${kind} ${name}`;
  const height = kind === 'lane' ? laneHeight : boxHeight;
  const box = boxes.get(key) ?? { key, column, kind, name, y: 0, height, rateIn: 0, rateOut: 0, weight: 0, folded: 0 };
  boxes.set(key, box);
  return box;
}

/**
 * Replaces the quietest boxes of each column with one.
 * @param {Map<string, Box>} boxes @param {number} most @param {(station: Station) => unknown} isTroubled
 * @returns {Map<Box, Box>} what stands for each that is gone.
 */
function fold(boxes, most, isTroubled) {
  const folded = new Map();
  for (const column of [0, 1, 2, 3]) {
    const ranked = [...boxes.values()].filter((box) => box.column === column)
      .sort((a, b) => Number(Boolean(isTroubled(b))) - Number(Boolean(isTroubled(a))) || b.weight - a.weight || a.key.localeCompare(b.key));
    for (const box of ranked.length > most ? ranked.slice(most - 1) : []) {
      const more = boxAt(boxes, column, { kind: 'more', name: '' });
      more.folded++;
      folded.set(box, more);
      boxes.delete(box.key);
    }
  }
  return folded;
}

/** Puts each box near those that it is joined to. Rates play no part, so the picture holds still. @param {Box[][]} columns @param {Route[]} routes */
function place(columns, routes) {
  /** @param {Box[]} column */
  const heightOf = (column) => sum(column.map((box) => box.height + gap)) - gap;
  const height = Math.max(...columns.map(heightOf), boxHeight);
  /** @param {Box[]} column */
  function stack(column) {
    const room = Math.min((height - heightOf(column)) / (column.length + 1), 2 * gap);
    let y = (height - heightOf(column) - room * (column.length - 1)) / 2;
    for (const box of column) {
      box.y = y + box.height / 2;
      y += box.height + gap + room;
    }
  }
  /** @param {Box} box @param {number} side */
  function pull(box, side) {
    const neighbours = routes.flatMap(({ boxes }) => (boxes.includes(box) && boxes[boxes.indexOf(box) + side]) || []);
    if (box.kind === 'more') return height;
    return neighbours.length ? sum(neighbours.map((other) => other.y)) / neighbours.length : box.y;
  }
  for (const column of columns) stack(column.sort((a, b) => a.key.localeCompare(b.key)));
  for (const side of [-1, 1, -1]) {
    for (const column of side < 0 ? columns.slice(1) : columns.slice(0, -1).reverse()) {
      const pulls = new Map(column.map((box) => [box, pull(box, side)]));
      stack(column.sort((a, b) => (pulls.get(a) ?? 0) - (pulls.get(b) ?? 0)));
    }
  }
  return height;
}

/**
 * @param {Overview} overview @param {Values} rates are those to show. @param {Values} weights choose which stations stay.
 * @param {number} most is how many a column may have. @param {(station: Station) => unknown} isTroubled keeps one in sight.
 */
export function layOut({ flows, listeners }, rates, weights, most, isTroubled) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  const ends = flows.map((flow) => {
    const pair = [boxAt(boxes, columnOf(flow.from, true), flow.from), boxAt(boxes, columnOf(flow.to, false), flow.to)];
    for (const box of pair) box.weight += weights[flowKey(flow)] ?? 0;
    return pair;
  });
  for (const { name, protocol } of listeners) {
    const station = { kind: protocol === 'link' ? 'link' : 'listener', name };
    if (!boxes.has(`3 ${station.kind} ${name}`)) boxAt(boxes, 0, station);
  }
  const folded = fold(boxes, most, isTroubled);
  const used = [0, 1, 2, 3].filter((column) => [...boxes.values()].some((box) => box.column === column));

  /** @type {Map<string, Route>} */
  const routes = new Map();
  flows.forEach((flow, i) => {
    const [from, to] = ends[i].map((box) => folded.get(box) ?? box);
    const lanes = used.filter((column) => column > from.column && column < to.column)
      .map((column) => boxAt(boxes, column, { kind: 'lane', name: to.key }));
    const key = JSON.stringify([from.key, to.key]);
    const route = routes.get(key) ?? { from, to, rate: 0, boxes: [from, ...lanes, to] };
    const rate = rates[flowKey(flow)] ?? 0;
    routes.set(key, route);
    route.rate += rate;
    from.rateOut += rate;
    to.rateIn += rate;
  });
  const columns = used.map((column) => [...boxes.values()].filter((box) => box.column === column));
  return { columns, routes: [...routes.values()], height: place(columns, [...routes.values()]), isFolded: folded.size > 0 };
}
