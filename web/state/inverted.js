// A tree read from callee to caller. Whole, it can be a hundred times the size of the call tree,
// so a node's children are made only when they are wide enough to be asked for.

import { Columns } from "./columns.js";
import { ROOT_FRAME } from "./frame.js";
import { Node } from "./tree.js";

/** @import { Frame } from "./frame.js" */
/** @import { Tree } from "./tree.js" */

/** Some time, on its way up the call tree. @typedef {{next: Node | null, total: number, before: number}} Strand */

/** All zeros: an inverted node has no time of its own. */
const NO_WEIGHTS = new Columns();

export class InvertedNode extends Node {
  #total = 0;
  #before = 0;
  /** @type {Strand[]} */
  #strands = [];
  /** @type {InvertedNode[] | null} */
  #callers = null;

  /** @param {Frame} frame @param {InvertedNode | null} callee */
  constructor(frame, callee) {
    super(frame, callee, NO_WEIGHTS, 0);
  }

  get total() {
    return this.#total;
  }

  get before() {
    return this.#before;
  }

  /** @param {Strand} strand */
  add(strand) {
    this.#strands.push(strand);
    this.#total += strand.total;
    this.#before += strand.before;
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
    callers.sort((a, b) => b.total - a.total);
    return (this.#callers = callers);
  }
}

/** The first row has every frame's self time, and under each are its callers. @param {Tree} tree */
export function invert(tree) {
  const root = new InvertedNode(ROOT_FRAME, null);
  for (const node of tree.weighted()) {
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
  const { columns, nodes } = tree;
  const isFrame = tree.frames.map(isIt);
  let inside = 0;
  columns.walk(
    (index) => {
      if (inside || !isFrame[columns.frame[index]]) return;
      inside = index;
      const { parent, total, before } = nodes[index];
      root.add({ next: parent, total, before });
    },
    (index) => {
      if (index === inside) inside = 0;
    },
  );
  return root;
}
