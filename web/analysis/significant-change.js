// Puts two profiles on one scale, and tells a change from sampling error. The test is the
// server's, and tests/rule_vectors.json holds this copy to it.

import { isNarrowed, operationOf, sampledSecondsOf, secondsOf } from "../model/query.js";

/** @import { RateUnit } from "../base/formatting.js" */
/** @import { Mode, WireOperations } from "../model/api-types.js" */
/** @import { CallTree } from "../model/call-tree.js" */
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
 * @property {WeightRange} weights
 * @property {number} total the samples of both sides
 */

/**
 * Above the tick's rate, a sample in user mode stands for a period, but a system call is still
 * sampled on the tick. Both weights are in parts of the mean.
 * @typedef {{lightest: number, heaviest: number}} WeightRange
 */

/** @typedef {TimeRange & {tree: CallTree, query: Query, mode: Mode, sampled?: number}} ComparedSide */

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

/** What a filter has kept may be nothing but system calls. @param {ComparedSide} side */
function samplesOf({ tree, query, mode }) {
  const { period = 0, tick = 0 } = mode.timers ?? {};
  const isFiltered = isNarrowed(query) || query.pid || query.label || query.call;
  const mean = Math.max(mode.sample_weight, isFiltered ? tick : 0);
  return { mean, count: tree.root.total / mean, lightest: period / mean, heaviest: tick / mean };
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
  const [now, then] = [profile, baseline].map(samplesOf);
  return {
    ...{ per, unit, canCount, afterScale: 1 / after, beforeScale: 1 / before },
    afterSample: now.mean / after,
    beforeSample: then.mean / before,
    weights: {
      lightest: Math.min(now.lightest, then.lightest),
      heaviest: Math.max(now.heaviest, then.heaviest),
    },
    total: now.count + then.count,
  };
}

/**
 * An upper bound on variance / Poisson variance, for code with this share of all samples.
 * @param {WeightRange} weights @param {number} share
 */
export function overdispersionOf({ lightest, heaviest }, share) {
  return Math.max(1, Math.min(heaviest, lightest + (1 - lightest) / share));
}

/**
 * A likelihood ratio test of two Poisson counts of samples.
 * @param {number} before @param {number} after
 * @param {number} exposure the samples due after for each one before, if nothing has changed
 * @param {number} overdispersion
 */
export function hasChanged(before, after, exposure, overdispersion) {
  const count = before + after;
  if (count < MIN_SAMPLES) return false;
  const share = exposure / (1 + exposure);
  const due = count * share;
  const seen = after - Math.sign(after - due) * Math.min(0.5, Math.abs(after - due));
  const term = (/** @type {number} */ a, /** @type {number} */ b) =>
    a > 0 ? a * Math.log(a / b) : 0;
  const deviance = 2 * (term(seen, due) + term(count - seen, count - due));
  return deviance / (overdispersion + due * (1 - share) * DRIFT ** 2) > MIN_STANDARD_ERRORS ** 2;
}

/**
 * @param {number} sum of both sides, scaled @param {number} before the baseline's part of it
 * @param {Comparison} comparison
 */
export function changeOf(sum, before, { afterSample, beforeSample, weights, total }) {
  const after = Math.max(0, sum - before);
  const counts = [before / beforeSample, after / afterSample];
  const overdispersion = overdispersionOf(weights, (counts[0] + counts[1]) / total);
  const isSignificant = hasChanged(counts[0], counts[1], beforeSample / afterSample, overdispersion);
  return { before, after, change: after - before, isSignificant };
}
