// What each stack of a tree was working on: its operation, class, template, query and import.

import { weakMemo } from "../base/memo.js";

/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */

/**
 * `frames` has one of each kind of context: the innermost, but of imports the outermost that is
 * not the user's, since that is the package to name.
 * @typedef {{frames: Record<string, Frame>, isImporting: boolean}} Contexts
 */

/** @param {Contexts} outer @param {Frame} frame @returns {Contexts} */
function contextsAfterCall(outer, frame) {
  const { context, path } = frame;
  const isImport = context === "import" || path.startsWith("<frozen importlib");
  if (!context) return isImport && !outer.isImporting ? { ...outer, isImporting: true } : outer;
  if (isImport && outer.frames.import && outer.frames.import.kind !== "own") return outer;
  return {
    frames: { ...outer.frames, [context]: frame },
    isImporting: outer.isImporting || isImport,
  };
}

/** By a node's index. A tree only grows, so each node is judged once. @type {(tree: CallTree) => Contexts[]} */
const contextsByNode = weakMemo(() => [{ frames: {}, isImporting: false }]);

/** The stacks that have weight on view. @param {CallTree} tree @returns {{index: number, weight: number, contexts: Contexts}[]} */
export function stacksWithContexts(tree) {
  const known = contextsByNode(tree);
  const { size, parent, frame, self, hidden } = tree.columns;
  for (let at = known.length; at < size; at++)
    known.push(contextsAfterCall(known[parent[at]], tree.frames[frame[at]]));
  const stacks = [];
  for (let index = 0; index < size; index++) {
    const weight = self[index] - hidden[index];
    if (weight > 0) stacks.push({ index, weight, contexts: known[index] });
  }
  return stacks;
}

/**
 * The nodes whose weight is start-up: once there are operations, the imports outside them.
 * @param {CallTree} tree
 */
export function startUpOf(tree) {
  const stacks = tree.hasOperations ? stacksWithContexts(tree) : [];
  if (!stacks.some(({ contexts }) => contexts.frames.operation)) return [];
  return stacks
    .filter(({ contexts }) => contexts.isImporting && !contexts.frames.operation)
    .map(({ index }) => tree.node(index));
}
