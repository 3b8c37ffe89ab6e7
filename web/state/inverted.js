// A tree read from callee to caller. Whole, it can be a hundred times the size of the call tree,
// so a node's children are made only when they are wide enough to be asked for.

import { ROOT_FRAME } from "./frame.js";
import { Node, Tree } from "./tree.js";

/** @import { Frame } from "./frame.js" */

/** Some time, on its way up the call tree, by index. @typedef {{next: number, total: number, before: number}} Strand */

/** All zeros: an inverted node has no time of its own. */
const NO_WEIGHTS = new Tree();

export class InvertedNode extends Node {
  #source;
  #callee;
  #total = 0;
  #before = 0;
  /** @type {Strand[]} */
  #strands = [];
  /** @type {InvertedNode[] | null} */
  #callers = null;

  /** @param {Tree} source @param {Frame} frame @param {InvertedNode | null} callee */
  constructor(source, frame, callee) {
    super(NO_WEIGHTS, 0);
    this.frame = frame;
    /** @type {number} */
    this.depth = callee ? callee.depth + 1 : 0;
    this.#source = source;
    this.#callee = callee;
  }

  get parent() {
    return this.#callee;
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
    const { columns, frames } = this.#source;
    /** By the index of its frame. @type {Map<number, InvertedNode>} */
    const callers = new Map();
    for (const strand of this.#strands) {
      if (strand.next === 0) continue;
      const at = columns.frame[strand.next];
      let caller = callers.get(at);
      if (!caller) callers.set(at, (caller = new InvertedNode(this.#source, frames[at], this)));
      strand.next = columns.parent[strand.next];
      caller.add(strand);
    }
    this.#strands = [];
    return (this.#callers = [...callers.values()].sort((a, b) => b.total - a.total));
  }
}

/** The first row has every frame's self time, and under each are its callers. @param {Tree} tree */
export function invert(tree) {
  const root = new InvertedNode(tree, ROOT_FRAME, null);
  for (const node of tree.weighted()) {
    if (node.shownSelf > 0)
      root.add({ next: node.index, total: node.shownSelf, before: node.selfBefore });
  }
  return root;
}

/**
 * One function, with its callers for children. Where it recurses, the outermost call counts.
 * @param {Tree} tree @param {Frame} frame @param {(frame: Frame) => boolean} isIt
 */
export function callersOf(tree, frame, isIt) {
  const root = new InvertedNode(tree, frame, null);
  const { columns } = tree;
  const { parent, total, before } = columns;
  const isFrame = tree.frames.map(isIt);
  let inside = 0;
  columns.walk(
    (index) => {
      if (inside || !isFrame[columns.frame[index]]) return;
      inside = index;
      root.add({ next: parent[index], total: total[index], before: before[index] });
    },
    (index) => {
      if (index === inside) inside = 0;
    },
  );
  return root;
}
