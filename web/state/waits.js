// Takes out of task time the parked tasks, whose time says only how many they are.

import { spotOf } from "./frame.js";
import { SMALLEST_CROWD } from "./groups.js";

/** @import { Parked } from "./groups.js" */
/** @import { Node, Tree } from "./tree.js" */

/**
 * Parked stacks, read from the innermost frame outwards: with `nest`, one may hang under any task.
 * @typedef {{callers: Map<string, Suffix>, name: string}} Suffix `name` is set where one ends
 */

/** @param {Parked[]} parked */
function indexBySuffix(parked) {
  /** @type {Suffix} */
  const root = { callers: new Map(), name: "" };
  for (const { stack, place, count } of parked) {
    const [first] = stack;
    // A crowd's wait to take its first step would outweigh all else too.
    const start = first && count >= SMALLEST_CROWD ? [[{ ...first, line: first.firstLine }]] : [];
    for (const frames of [stack, ...start]) {
      let suffix = root;
      for (const spot of frames.map(spotOf).reverse()) {
        const next = suffix.callers.get(spot) ?? { callers: new Map(), name: "" };
        suffix.callers.set(spot, next);
        suffix = next;
      }
      suffix.name = place.name;
    }
  }
  return root;
}

/**
 * Sets `hidden` on the tree's nodes, and returns the place that has most of it.
 * @param {Tree} tree @param {boolean} nest @param {Parked[]} parked
 */
export function hideParked(tree, nest, parked) {
  const suffixes = indexBySuffix(parked);

  /** @param {Node} leaf */
  function match(leaf) {
    /** @type {Suffix | undefined} */
    let suffix = suffixes;
    for (let node = leaf; suffix && node.parent; node = node.parent) {
      suffix = suffix.callers.get(spotOf(node.frame));
      if (suffix?.name && (nest || node.depth === 1)) return suffix.name;
    }
    return "";
  }

  /** @type {Map<string, number>} */
  const weights = new Map();
  for (const node of tree.weighted()) {
    const name = match(node);
    if (!name) continue;
    node.hidden = node.self;
    weights.set(name, (weights.get(name) ?? 0) + node.self);
  }
  return [...weights].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "";
}
