// Local and session storage, which a browser may have switched off: even naming them then throws.

/** @template T @param {() => T} use @returns {T | null} */
export function tryStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
