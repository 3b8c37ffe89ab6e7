// One tree seen as another: by function, with libraries folded, or with a baseline laid over it.
// A live tree only grows, so each of its nodes is placed once, and after that only weighed.

import { LIBRARIES_FRAME } from "./frame.js";
import { Tree } from "./tree.js";

/** @import { Frame } from "./frame.js" */
/** @import { Node } from "./tree.js" */

/**
 * The frame to add under `parent` for a frame of the source, or null to stay at `parent`.
 * @typedef {(frame: Frame, parent: Node) => Frame | null} Rule
 * @typedef {{tree: Tree, scale: number, isBefore: boolean}} Side
 */

export class Projection {
  tree = new Tree();
  /** For each source, by a node's index. @type {WeakMap<Tree, (Node | null)[]>} */
  #targets = new WeakMap();
  #rule;
  #leftOver;

  /** @param {Rule} rule @param {Frame | null} leftOver takes the time that stays at the root */
  constructor(rule, leftOver) {
    this.#rule = rule;
    this.#leftOver = leftOver;
  }

  /** @param {Side[]} sides */
  update(sides) {
    const { tree } = this;
    const { root } = tree;
    for (const node of tree.nodes) node.self = node.selfBefore = 0;
    for (const side of sides) this.#add(side);
    if (this.#leftOver && root.self > 0) {
      const node = tree.grow(root, this.#leftOver);
      [node.self, node.selfBefore] = [root.self, root.selfBefore];
    }
    root.self = root.selfBefore = 0;
    tree.sum();
    return tree;
  }

  /** @param {Side} side */
  #add({ tree: source, scale, isBefore }) {
    const targets = this.#targets.get(source) ?? [this.tree.root];
    this.#targets.set(source, targets);
    while (targets.length < source.nodes.length) targets.push(null);
    for (const node of source.nodes) {
      if (node.total <= 0) continue;
      let target = targets[node.index];
      if (!target) {
        const parent = targets[node.parent?.index ?? 0] ?? this.tree.root;
        const frame = this.#rule(node.frame, parent);
        target = targets[node.index] = frame ? this.tree.grow(parent, frame) : parent;
      }
      const weight = node.shownSelf * scale;
      target.self += weight;
      target.selfBefore += isBefore ? weight : node.selfBefore;
    }
  }
}

/**
 * @param {"line" | "function" | "identity"} unit what one frame stands for
 * @param {boolean} foldsLibraries a run of frames that are not the user's becomes its first, which
 *   is the one that the user's code called; the run before any of that code goes altogether
 */
export function regrouping(unit, foldsLibraries) {
  /** @type {Map<string, Frame>} */
  const wholes = new Map();
  /** @type {Rule} */
  const rule = (frame, parent) => {
    const isKept = frame.kind === "own" || frame.kind === "marker";
    const isCalled = parent.frame.kind === "own" || parent.frame.kind === "marker";
    if (foldsLibraries && !isKept && !isCalled) return null;
    if (unit === "line") return frame;
    const key = unit === "function" ? frame.functionKey : frame.identity;
    let whole = wholes.get(key);
    if (!whole)
      wholes.set(key, (whole = { ...frame, key, functionKey: key, line: frame.firstLine }));
    return whole;
  };
  return new Projection(rule, foldsLibraries ? LIBRARIES_FRAME : null);
}

/** All that one function calls, under a single frame of it. @param {(frame: Frame) => boolean} isIt */
export function calleesOf(isIt) {
  /** @type {Frame | undefined} */
  let whole;
  return new Projection((frame, parent) => {
    if (parent.parent) return frame;
    return isIt(frame) ? (whole ??= { ...frame, line: frame.firstLine }) : null;
  }, null);
}
