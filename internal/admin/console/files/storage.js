// The browser's storage. One that is set to keep nothing throws, and then a value lasts as long as the page.

/** @param {'localStorage' | 'sessionStorage'} kind @param {string} key */
export function stored(kind, key) {
  /** @type {string | null} */
  let value = null;
  /** @param {(storage: Storage) => unknown} use */
  function attempt(use) {
    try {
      use(window[kind]);
    } catch (error) {
      if (!(error instanceof DOMException)) throw error;
    }
  }
  attempt((storage) => (value = storage.getItem(key)));
  return {
    get: () => value,
    /** @param {string | null} next */
    set(next) {
      value = next;
      attempt((storage) => (next === null ? storage.removeItem(key) : storage.setItem(key, next)));
    },
  };
}
