// What each stack of a tree was working on: its operation, query, import and library. The rule is
// the server's, and tests/rule_vectors.json holds this copy to it: the page ranks what it shows,
// and saved files have no server.

import { weakMemo } from "../base/memo.js";
import { isPython } from "../model/frame.js";

/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */

/**
 * @typedef {object} Contexts
 * @property {Frame} [operation]
 * @property {Frame} [query]
 * @property {Frame} [import] the outermost that is not of the user's code
 * @property {Frame} [library] a frame of the package that it is in
 * @property {boolean} [isInstalled] that package is not of the standard library
 * @property {boolean} [isImporting]
 */

/**
 * The standard library works for whoever calls it, so an installed package keeps the time. A
 * library's own threads, and the profiler's work, are named by their frames.
 * @param {Contexts} outer @param {Frame} frame @returns {Contexts}
 */
export function contextsAfterCall(outer, frame) {
  const { context, kind, name, path } = frame;
  if (context === "operation" || context === "query") return { ...outer, [context]: frame };
  if (context === "import") return { ...outer, import: outer.import ?? frame, isImporting: true };
  if (kind === "own") return outer.import ? { ...outer, import: undefined } : outer;
  if (context || !isPython(frame))
    return /^\[(?:threads|liveflame\]$)/.test(name) ? { ...outer, library: frame } : outer;
  const isImporting = outer.isImporting || path.startsWith("<frozen importlib.");
  const isInstalled = path.includes("-packages/");
  if (isInstalled || !outer.isInstalled) return { ...outer, library: frame, isInstalled, isImporting };
  return isImporting === outer.isImporting ? outer : { ...outer, isImporting };
}

/** Such as "django"; or the frame's name, if it is in no package. @param {Frame} frame */
export function packageNameOf({ module, name }) {
  return module.split(".")[0] || name;
}

/** By a node's index. A tree only grows, so each node is judged once. @type {(tree: CallTree) => Contexts[]} */
const contextsByNode = weakMemo(() => [{}]);

/** The stacks that have weight that is shown. @param {CallTree} tree @returns {{index: number, weight: number, contexts: Contexts}[]} */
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
  if (!stacks.some(({ contexts }) => contexts.operation)) return [];
  return stacks
    .filter(({ contexts }) => contexts.isImporting && !contexts.operation)
    .map(({ index }) => tree.node(index));
}
