// Hides the task time of idle groups of tasks, whose time says only how many they are.

import { lineKeyOf } from "../model/frame.js";
import { LARGE_GROUP_TASKS } from "./task-groups.js";

/** @import { CallNode, CallTree } from "../model/call-tree.js" */
/** @import { IdleTaskGroup } from "./task-groups.js" */

/**
 * The idle groups' stacks, read from the innermost frame outwards: with `nest`, one may hang under any task.
 * @typedef {{callers: Map<string, Suffix>, name: string}} Suffix `name` is set where one ends
 */

/** @param {IdleTaskGroup[]} idle */
function indexBySuffix(idle) {
  /** @type {Suffix} */
  const root = { callers: new Map(), name: "" };
  for (const { stack, blame, count } of idle) {
    const [first] = stack;
    // A large group's wait to start would outweigh all else too.
    const start =
      first && count >= LARGE_GROUP_TASKS ? [[{ ...first, line: first.firstLine }]] : [];
    for (const frames of [stack, ...start]) {
      let suffix = root;
      for (const sourceLine of frames.map(lineKeyOf).reverse()) {
        const next = suffix.callers.get(sourceLine) ?? { callers: new Map(), name: "" };
        suffix.callers.set(sourceLine, next);
        suffix = next;
      }
      suffix.name = blame.name;
    }
  }
  return root;
}

/**
 * Sets `hidden` on the tree's nodes, and returns the name of the function with most of it.
 * @param {CallTree} tree @param {boolean} nest @param {IdleTaskGroup[]} idle
 */
export function hideIdleTasks(tree, nest, idle) {
  const suffixes = indexBySuffix(idle);

  /** @param {CallNode} leaf */
  function match(leaf) {
    /** @type {Suffix | undefined} */
    let suffix = suffixes;
    for (let node = leaf; suffix && node.parent; node = node.parent) {
      suffix = suffix.callers.get(lineKeyOf(node.frame));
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
