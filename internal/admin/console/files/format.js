// Numbers, sizes and times, as people read them.

const whole = new Intl.NumberFormat('en');
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** Three digits at most. @param {number} n */
export const compact = (n) => brief.format(n < 100 ? Math.round(n * 10) / 10 : n);

/** @param {number} n */
export const rate = (n) => `${n > 0 && n < 0.05 ? '<0.1' : compact(n)}/s`;

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** Turns an identifier of the API into words. @param {string} name */
export const words = (name) => name.replaceAll(/[_-]/g, ' ');

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text @param {number} most */
export function shorten(text, most) {
  const letters = [...text.slice(0, 2 * most + 2)];
  return letters.length > most ? `${letters.slice(0, most - 1).join('')}…` : text;
}

/** @param {number} n */
export function bytes(n) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  const value = n / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  return seconds < 1 ? `${Number((seconds * 1000).toPrecision(2))} ms` : `${Number(seconds.toPrecision(2))} s`;
}

/** The time of day here. @param {string | number} time */
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);

/** @param {string} time */
export const preciseClock = (time) => `${clock(time)}.${String(new Date(time).getMilliseconds()).padStart(3, '0')}`;

/** The date and time here. @param {string} time */
export function moment(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${[date.getMonth() + 1, date.getDate()].map((n) => String(n).padStart(2, '0')).join('-')} ${clock(time)}`;
}

/** @param {string} time */
export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (seconds < 5) return 'just now';
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}
