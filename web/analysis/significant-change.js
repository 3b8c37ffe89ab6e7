// Puts two profiles on one scale, and tells a change from sampling error. The test is the
// server's, and tests/rule_vectors.json holds this copy to it.

import { isNarrowed, operationOf, sampledSecondsOf, secondsOf } from "../model/query.js";

/** @import { RateUnit } from "../base/formatting.js" */
/** @import { Mode, WireOperations } from "../model/api-types.js" */
/** @import { Query, TimeRange } from "../model/query.js" */

/**
 * @typedef {object} Comparison
 * @property {RateUnit["per"]} per
 * @property {string} unit
 * @property {boolean} canCount whether both sides have a number of operations
 * @property {number} afterScale from a side's weight to that of a second or an operation
 * @property {number} beforeScale
 * @property {number} afterSample the scaled weight of one sample
 * @property {number} beforeSample
 */

/** @typedef {TimeRange & {query: Query, mode: Mode, sampled?: number}} ComparedSide */

const MIN_SAMPLES = 10;
const MIN_STANDARD_ERRORS = 3;
/** How much the speed of unchanged code differs between runs, at the least. */
const DRIFT = 0.02;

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
  const { unit, aggregation } = profile.mode;
  /** @type {RateUnit["per"]} */
  const per = aggregation !== "sum" ? "window" : canCount ? wanted : "second";
  const divisors = {
    second: [profile, baseline].map(sampledSecondsOf),
    operation: counts,
    window: [1, 1],
  };
  const [after, before] = divisors[per];
  return {
    ...{ per, unit, canCount, afterScale: 1 / after, beforeScale: 1 / before },
    afterSample: profile.mode.sample_weight / after,
    beforeSample: baseline.mode.sample_weight / before,
  };
}

/**
 * A likelihood ratio test of two Poisson counts of samples.
 * @param {number} before @param {number} after
 * @param {number} exposure the samples due after for each one before, if nothing has changed
 */
export function hasChanged(before, after, exposure) {
  const count = before + after;
  if (count < MIN_SAMPLES) return false;
  const share = exposure / (1 + exposure);
  const due = count * share;
  const seen = after - Math.sign(after - due) * Math.min(0.5, Math.abs(after - due));
  const term = (/** @type {number} */ a, /** @type {number} */ b) =>
    a > 0 ? a * Math.log(a / b) : 0;
  const deviance = 2 * (term(seen, due) + term(count - seen, count - due));
  return deviance / (1 + due * (1 - share) * DRIFT ** 2) > MIN_STANDARD_ERRORS ** 2;
}

/**
 * @param {number} sum of both sides, scaled @param {number} before the baseline's part of it
 * @param {Comparison} comparison
 */
export function changeOf(sum, before, { afterSample, beforeSample }) {
  const after = Math.max(0, sum - before);
  const isSignificant = hasChanged(
    before / beforeSample,
    after / afterSample,
    beforeSample / afterSample,
  );
  return { before, after, change: after - before, isSignificant };
}
