// A tree read from callee to caller. Whole, it can be a hundred times the size of the call tree,
// so a node's children are made only when they are wide enough to be asked for.

import { ROOT_FRAME, compareFrames } from "./frame.js";
import { Node } from "./tree.js";

/** @import { Frame } from "./frame.js" */
/** @import { Tree } from "./tree.js" */

/** Some time, on its way up the call tree. @typedef {{next: Node | null, total: number, before: number}} Strand */

class InvertedNode extends Node {
  /** @type {Strand[]} */
  #strands = [];
  /** @type {InvertedNode[] | null} */
  #callers = null;

  /** @param {Frame} frame @param {InvertedNode | null} callee */
  constructor(frame, callee) {
    super(frame, callee, -1);
  }

  /** @param {Strand} strand */
  add(strand) {
    this.#strands.push(strand);
    this.total += strand.total;
    this.before += strand.before;
  }

  /** The heaviest first: this view is read as a ranking. */
  get children() {
    if (this.#callers) return this.#callers;
    /** @type {InvertedNode[]} */
    const callers = [];
    for (const strand of this.#strands) {
      const { next } = strand;
      if (!next?.parent) continue;
      let caller = /** @type {InvertedNode | undefined} */ (this.child(next.frame));
      if (!caller) callers.push((caller = new InvertedNode(next.frame, this)));
      strand.next = next.parent;
      caller.add(strand);
    }
    this.#strands = [];
    callers.sort((a, b) => b.total - a.total || compareFrames(a.frame, b.frame));
    return (this.#callers = callers);
  }
}

/** The first row has every frame's self time, and under each are its callers. @param {Tree} tree */
export function invert(tree) {
  const root = new InvertedNode(ROOT_FRAME, null);
  for (const node of tree.nodes) {
    if (node.shownSelf > 0)
      root.add({ next: node, total: node.shownSelf, before: node.selfBefore });
  }
  return root;
}

/**
 * One function, with its callers for children. Where it recurses, the outermost call counts.
 * @param {Tree} tree @param {Frame} frame @param {(frame: Frame) => boolean} isIt
 */
export function callersOf(tree, frame, isIt) {
  const root = new InvertedNode(frame, null);
  /** @type {Node | null} */
  let inside = null;
  tree.walk(
    (node) => {
      if (inside || !isIt(node.frame)) return;
      inside = node;
      root.add({ next: node.parent, total: node.total, before: node.before });
    },
    (node) => {
      if (node === inside) inside = null;
    },
  );
  return root;
}
