// Finds the operations that have turned slow between two windows.

/** @import { WireOperations } from "../model/api-types.js" */
/** @import { TimeRange } from "../model/query.js" */
/** @typedef {{name: string, before: number, after: number, earlier: TimeRange, recent: TimeRange}} Slowdown */

const MIN_CALLS = 5;
const SLOWER_FACTOR = 2;
const FAR_SLOWER_FACTOR = 10;
const SLOWER_SECONDS = 0.005;

/**
 * The operations whose median has doubled, those that slowed most first.
 * @param {WireOperations} earlier @param {WireOperations} recent @returns {Slowdown[]}
 */
export function findSlowdowns(earlier, recent) {
  const rows = new Map(earlier.operations.map((row) => [row.name, row]));
  const range = (/** @type {TimeRange} */ { from, to }) => ({ from, to });
  return recent.operations
    .flatMap(({ name, count, p50: after }) => {
      const { count: had = 0, p50: before = 0 } = rows.get(name) ?? {};
      const isSlower = after >= Math.max(SLOWER_FACTOR * before, before + SLOWER_SECONDS);
      // A route that is far slower also ends far fewer calls.
      const needed = after >= FAR_SLOWER_FACTOR * before ? 2 : MIN_CALLS;
      if (!isSlower || had < MIN_CALLS || count < needed) return [];
      return [{ name, before, after, earlier: range(earlier), recent: range(recent) }];
    })
    .sort((a, b) => b.after - b.before - (a.after - a.before));
}
