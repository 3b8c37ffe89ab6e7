// Makes a graph of task time readable: takes out the parked tasks, whose time says only how many
// they are, and finds where the rest wait most.

import { SMALLEST_CROWD } from "./groups.js";
import { memo } from "./memo.js";
import { tellingIndex, withoutNative } from "./place.js";

/** @import { Frame } from "./frame.js" */
/** @import { Parked } from "./groups.js" */
/** @import { Profile, Query } from "./store.js" */
/** @import { Node, Tree } from "./tree.js" */

/**
 * @typedef {object} Hidden
 * @property {number} weight
 * @property {number} tasks how many are parked there now
 * @property {string} name of the place that has most of the weight
 */

/**
 * Parked stacks, read from the innermost frame outwards: with `nest`, one may hang under any task.
 * @typedef {{callers: Map<string, Suffix>, parked: Parked[]}} Suffix
 */

/**
 * A crowd's wait to take its first step would outweigh all else too.
 * @param {Parked} parked @returns {Parked[]}
 */
function withStart(parked) {
  const [first] = parked.stack;
  if (!first || parked.count < SMALLEST_CROWD) return [parked];
  const start = { ...first, key: first.functionKey + first.firstLine };
  return [parked, { ...parked, stack: [start], count: 0 }];
}

/** @param {Parked[]} parked @param {(frame: Frame) => string} keyOf */
function indexBySuffix(parked, keyOf) {
  /** @type {Suffix} */
  const root = { callers: new Map(), parked: [] };
  for (const entry of parked) {
    let suffix = root;
    for (let index = entry.stack.length - 1; index >= 0; index--) {
      const key = keyOf(entry.stack[index]);
      const next = suffix.callers.get(key) ?? { callers: new Map(), parked: [] };
      suffix.callers.set(key, next);
      suffix = next;
    }
    suffix.parked.push(entry);
  }
  return root;
}

/**
 * Leaves the parked stacks' time out of the tree's totals, and puts back any other that was out.
 * @param {Tree} tree @param {Query} query @param {Parked[]} parked @returns {Hidden | null}
 */
export function hideParked(tree, { lines, nest }, parked) {
  const keyOf = (/** @type {Frame} */ frame) => (lines ? frame.key : frame.functionKey);
  const suffixes = indexBySuffix(parked.flatMap(withStart), keyOf);

  /** @param {Node} leaf */
  function match(leaf) {
    /** @type {Suffix | undefined} */
    let suffix = suffixes;
    for (let node = leaf; suffix && node.parent; node = node.parent) {
      suffix = suffix.callers.get(keyOf(node.frame));
      if (suffix?.parked.length && (nest || node.depth === 1)) return suffix.parked;
    }
    return null;
  }

  /** @type {Map<Parked[], number>} */
  const weights = new Map();
  for (const node of tree.nodes) {
    const found = node.self > 0 ? match(node) : null;
    node.isHidden = found !== null;
    if (found) weights.set(found, (weights.get(found) ?? 0) + node.self);
  }
  tree.sum();

  const hidden = { weight: 0, tasks: 0, name: "" };
  let most = 0;
  for (const [entries, weight] of weights) {
    hidden.weight += weight;
    for (const { count, until } of entries) if (until === Infinity) hidden.tasks += count;
    if (weight > most) [most, hidden.name] = [weight, entries[0].place.name];
  }
  return hidden.weight > 0 ? hidden : null;
}

/** @typedef {{frame: Frame, weight: number, node: Node}} Wait `node` is its heaviest in the graph */

/** The telling frames that have the most time, heaviest first. */
export const longestWaits = memo(
  /** @param {Profile} profile @returns {Wait[]} */
  ({ tree }) => {
    /** @type {Map<string, Wait>} */
    const waits = new Map();
    for (const leaf of tree.nodes) {
      if (leaf.shownSelf <= 0 || !leaf.parent) continue;
      const path = leaf.path();
      const python = withoutNative(path);
      const depth = path.lastIndexOf(python[tellingIndex(python)]) + 1;
      let node = leaf;
      while (node.parent && node.depth > depth) node = node.parent;
      const wait = waits.get(node.frame.key) ?? { frame: node.frame, weight: 0, node };
      wait.weight += leaf.shownSelf;
      if (node.total > wait.node.total) wait.node = node;
      waits.set(node.frame.key, wait);
    }
    return [...waits.values()].sort((a, b) => b.weight - a.weight);
  },
);
