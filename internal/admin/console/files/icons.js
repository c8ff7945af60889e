// Line drawings on a grid of 20.
import { svg } from './dom.js';

const ring = 'M10 2.5a7.5 7.5 0 1 0 0 15 7.5 7.5 0 0 0 0-15z';

const paths = {
  overview: 'M2.5 10.5h3l2.5-6 4 11 2.5-5h3',
  trace: 'M4.5 3a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM15.5 13a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM6.5 5H13a2.5 2.5 0 0 1 0 5H7a2.5 2.5 0 0 0 0 5h6.5',
  explain: `${ring}M7.8 8a2.2 2.2 0 1 1 3.3 1.9c-.7.4-1.1.8-1.1 1.5M10 14v.1`,
  publish: 'M17.5 2.5 2.5 8.5l6 3 3 6zM17.5 2.5l-9 9',
  letter: 'M10 15.5H2.5v-11h15V10M2.5 5l7.5 6 7.5-6M13.5 13l4 4M17.5 13l-4 4',
  subscriptions: 'M4 3.5A12.5 12.5 0 0 1 16.5 16M4 9a7 7 0 0 1 7 7M4.8 14.4a.8.8 0 1 0 0 1.6.8.8 0 0 0 0-1.6z',
  queues: 'M2.5 5.5h15v9h-15zM7.5 5.5v9M12.5 5.5v9',
  clients: 'M5.5 5.5h9v9h-9zM8 2.5v3M12 2.5v3M8 14.5v3M12 14.5v3M2.5 8h3M2.5 12h3M14.5 8h3M14.5 12h3',
  retained: 'M5 3h10v14l-5-3.5L5 17z',
  pause: 'M7 4.5v11M13 4.5v11',
  play: 'M6.5 4.5v11l9-5.5z',
  links: 'M3 7h14l-3.5-3.5M17 13H3l3.5 3.5',
  cluster: 'M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.1M6 14h.1',
  good: `${ring}M6.8 10.2l2.2 2.2 4.2-4.6`,
  critical: `${ring}M7.5 7.5l5 5M12.5 7.5l-5 5`,
  warning: 'M10 3 2 16.5h16zM10 8.2v3.6M10 14.2v.1',
  info: `${ring}M10 9.5v4M10 6.6v.1`,
  close: 'M5 5l10 10M15 5 5 15',
  menu: 'M3 5.5h14M3 10h14M3 14.5h14',
  system: 'M2.5 4h15v9.5h-15zM7 17h6M10 13.5V17',
  light: 'M10 7a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM10 2v2M10 16v2M2 10h2M16 10h2M4.3 4.3l1.4 1.4M14.3 14.3l1.4 1.4M4.3 15.7l1.4-1.4M14.3 5.7l1.4-1.4',
  dark: 'M16.5 12A7 7 0 0 1 8 3.5a7 7 0 1 0 8.5 8.5z',
};

/** @typedef {keyof typeof paths} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg('svg', { class: 'icon', viewBox: '0 0 20 20', 'aria-hidden': 'true' }, svg('path', { d: paths[name] }));
}
