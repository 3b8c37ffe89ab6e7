/**
 * Runs `compute` only when an argument differs from the last call's.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R} compute
 * @returns {(...args: A) => R}
 */
export function memo(compute) {
  /** @type {{args: A, result: R} | null} */
  let last = null;
  return (...args) => {
    if (!last || last.args.some((value, index) => value !== args[index])) {
      last = { args, result: compute(...args) };
    }
    return last.result;
  };
}

/**
 * Runs `compute` once for each object, and keeps none of them alive.
 * @template {object} K @template R @param {(key: K) => R} compute @returns {(key: K) => R}
 */
export function weakMemo(compute) {
  const results = new WeakMap();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key);
  };
}
