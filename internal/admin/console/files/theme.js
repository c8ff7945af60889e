// Light or dark. The page runs this before it first paints.
import { stored } from './storage.js';

export const themes = /** @type {const} */ (['system', 'light', 'dark']);

const choice = stored('localStorage', 'pontoon.theme');

export const theme = () => choice.get() ?? 'system';

/** @param {string} name */
export function setTheme(name) {
  document.documentElement.dataset.theme = name;
  choice.set(name);
}

document.documentElement.dataset.theme = theme();
