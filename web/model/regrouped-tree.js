// One tree seen as another: by function, with libraries folded, or with a baseline laid over it.
// A live tree only grows, so each of its nodes is placed once, and after that only weighed.

import { CallTree } from "./call-tree.js";
import { LIBRARIES_FRAME } from "./frame.js";

/** @import { Frame } from "./frame.js" */

/**
 * The frames to add under `caller` for a frame of the source: none stays at `caller`.
 * @typedef {(frame: Frame, caller: Frame) => Frame[]} FrameRule
 * @typedef {{tree: CallTree, scale: number, isBefore: boolean}} WeightedTree
 */

export class RegroupedTree {
  tree = new CallTree();
  /** For each source, from a node's index to its place here; -1 until it has one. @type {WeakMap<CallTree, number[]>} */
  #targets = new WeakMap();
  #frameRule;
  #leftOver;

  /** @param {FrameRule} frameRule @param {Frame | null} leftOver takes the time that stays at the root */
  constructor(frameRule, leftOver) {
    this.#frameRule = frameRule;
    this.#leftOver = leftOver;
  }

  /** @param {WeightedTree[]} sides */
  update(sides) {
    const { tree } = this;
    const { root, columns } = tree;
    columns.self.fill(0);
    columns.isCompared ||= sides.some((side) => side.isBefore || side.tree.columns.isCompared);
    if (columns.isCompared) columns.selfBefore.fill(0);
    for (const side of sides) this.#add(side);
    const leftOver = root.self > 0 && this.#leftOver;
    const rest = leftOver ? columns.grow(0, tree.indexOf(leftOver)) : 0;
    for (const weights of [columns.self, columns.selfBefore]) {
      weights[rest] = weights[0];
      weights[0] = 0;
    }
    tree.sum();
    return tree;
  }

  /** @param {WeightedTree} side */
  #add({ tree: source, scale, isBefore }) {
    const { size, self, hidden, selfBefore } = source.columns;
    const { columns } = this.tree;
    const targets = this.#targets.get(source) ?? [0];
    this.#targets.set(source, targets);
    while (targets.length < size) targets.push(-1);
    for (let index = 0; index < size; index++) {
      const weight = (self[index] - hidden[index]) * scale;
      if (weight <= 0) continue;
      const target = targets[index] < 0 ? this.#insert(source, index, targets) : targets[index];
      columns.self[target] += weight;
      if (columns.isCompared) columns.selfBefore[target] += isBefore ? weight : selfBefore[index];
    }
  }

  /** Places a node, and those of its callers that are not yet. @param {CallTree} source @param {number} leaf @param {number[]} targets */
  #insert({ columns, frames }, leaf, targets) {
    const pending = [];
    let index = leaf;
    for (; targets[index] < 0; index = columns.parent[index]) pending.push(index);
    const { tree } = this;
    let target = targets[index];
    for (index of pending.reverse()) {
      const caller = tree.frames[tree.columns.frame[target]];
      for (const frame of this.#frameRule(frames[columns.frame[index]], caller))
        target = tree.columns.grow(target, tree.indexOf(frame));
      targets[index] = target;
    }
    return target;
  }
}

/**
 * @param {"line" | "function" | "identity"} unit what one frame stands for
 * @param {boolean} foldsLibraries a run of frames that are not the user's becomes its first, which
 *   is the one that the user's code called; the run before any of that code goes altogether
 * @param {boolean} byOperation whether the frames of operations stay
 * @param {string | null} kept the identity of a function that stays, as the user's own do
 */
export function regrouping(unit, foldsLibraries, byOperation, kept) {
  /** @type {Map<string, Frame>} */
  const functionFrames = new Map();
  const isKept = (/** @type {Frame} */ { kind, identity }) =>
    kind === "own" || kind === "marker" || identity === kept;
  /** @type {FrameRule} */
  const frameRule = (frame, caller) => {
    if (frame.kind === "operation") return byOperation ? [frame] : [];
    if (foldsLibraries && frame.kind !== "query" && !isKept(frame) && !isKept(caller)) return [];
    if (unit === "line") return [frame];
    const key = unit === "function" ? frame.functionKey : frame.identity;
    let functionFrame = functionFrames.get(key);
    if (!functionFrame)
      functionFrames.set(
        key,
        (functionFrame = { ...frame, key, functionKey: key, line: frame.firstLine }),
      );
    return [functionFrame];
  };
  return new RegroupedTree(frameRule, foldsLibraries ? LIBRARIES_FRAME : null);
}

/**
 * All that one function calls, under a single frame of it.
 * @param {(frame: Frame) => boolean} isIt @param {boolean} byLine its lines go between the two
 */
export function calleesOf(isIt, byLine) {
  /** @type {Frame | undefined} */
  let whole;
  return new RegroupedTree((frame, caller) => {
    if (caller.kind !== "root") return [frame];
    if (!isIt(frame)) return [];
    if (!byLine || frame.line === 0) return [(whole ??= frame)];
    return [(whole ??= { ...frame, key: frame.functionKey, line: 0 }), frame];
  }, null);
}
