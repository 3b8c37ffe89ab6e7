// Puts two profiles on one scale, and tells a change from the luck of sampling.

import { isNarrowed, operationOf, secondsOf } from "../model/query.js";

/** @import { WireOperations } from "../model/api-types.js" */
/** @import { Query, TimeRange } from "../model/query.js" */

/**
 * @typedef {object} Comparison
 
 * @property {"second" | "operation"} per
 * @property {boolean} canCount whether both sides have a number of operations
 * @property {number} afterScale from a side's microseconds to those of a second or an operation
 * @property {number} beforeScale
 * @property {number} afterGrain the scaled weight of one sample
 * @property {number} beforeGrain
 */

/** @typedef {TimeRange & {query: Query, hz: number}} ComparedSide */

const DEVIATIONS = 3;
/** Time that is measured rather than counted has little noise, but a change must matter too. */
const LEAST_CHANGE = 0.05;

/**
 * How many operations a profile covers, or 0 if that is not known. It goes by their rate, since
 * the two windows are rounded apart.
 * @param {ComparedSide} profile @param {WireOperations | null} table
 */
function countOf(profile, table) {
  const { query } = profile;
  const name = operationOf(query);
  if (query.call) return 1;
  if (!table || isNarrowed(query) || (query.label && name === null)) return 0;
  const rows = table.operations.filter((row) => name === null || row.name === name);
  return (rows.reduce((sum, { count }) => sum + count, 0) * secondsOf(profile)) / secondsOf(table);
}

/**
 * @param {ComparedSide} profile @param {WireOperations | null} operations
 * @param {ComparedSide} baseline @param {WireOperations | null} earlier
 * @param {"second" | "operation"} wanted @returns {Comparison}
 */
export function comparisonOf(profile, operations, baseline, earlier, wanted) {
  const counts = [countOf(profile, operations), countOf(baseline, earlier)];
  const canCount = counts.every((count) => count > 0);
  const per = canCount ? wanted : "second";
  const [after, before] = per === "operation" ? counts : [profile, baseline].map(secondsOf);
  return {
    per,
    canCount,
    afterScale: 1 / after,
    beforeScale: 1 / before,
    afterGrain: 1e6 / profile.hz / after,
    beforeGrain: 1e6 / baseline.hz / before,
  };
}

/**
 * Counts of samples stray by their square root. Were nothing changed, both sides would have the
 * mean of the two, so the error is taken from that.
 * @param {number} sum of both sides, scaled @param {number} before the baseline's part of it
 * @param {Comparison} comparison
 */
export function changeOf(sum, before, { afterGrain, beforeGrain }) {
  const after = Math.max(0, sum - before);
  const change = after - before;
  const pooled = (after * beforeGrain + before * afterGrain) / (afterGrain + beforeGrain);
  const error = DEVIATIONS * Math.sqrt(pooled * (afterGrain + beforeGrain));
  const isSignificant = Math.abs(change) > Math.max(error, LEAST_CHANGE * before);
  return { before, after, change, isSignificant };
}
