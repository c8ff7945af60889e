// Light or dark. The page runs this before it first paints.

const key = 'pontoon.theme';

export const themes = /** @type {const} */ (['system', 'light', 'dark']);

export const theme = () => document.documentElement.dataset.theme;

/** @param {string} name */
export function setTheme(name) {
  document.documentElement.dataset.theme = name;
  localStorage.setItem(key, name);
}

document.documentElement.dataset.theme = localStorage.getItem(key) ?? 'system';
