// A tree read from callee to caller. Whole, it can be a hundred times the size of the call tree,
// so a node's children are made only when they are wide enough to be asked for.

import { CallNode, CallTree } from "./call-tree.js";
import { ROOT_FRAME } from "./frame.js";

/** @import { Frame } from "./frame.js" */

/** Some time, on its way up the call tree, by index. @typedef {{next: number, total: number, before: number}} PartialPath */

/** All zeros: an inverted node has no time of its own. */
const NO_WEIGHTS = new CallTree();

export class InvertedNode extends CallNode {
  #source;
  #callee;
  #total = 0;
  #before = 0;
  /** @type {PartialPath[]} */
  #partials = [];
  /** @type {InvertedNode[] | null} */
  #callers = null;

  /** @param {CallTree} source @param {Frame} frame @param {InvertedNode | null} callee */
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

  /** @returns {Frame[]} */
  path() {
    const frames = [];
    for (let node = /** @type {CallNode} */ (this); node.parent; node = node.parent)
      frames.push(node.frame);
    return frames.reverse();
  }

  get total() {
    return this.#total;
  }

  get before() {
    return this.#before;
  }

  /** @param {PartialPath} partial */
  add(partial) {
    this.#partials.push(partial);
    this.#total += partial.total;
    this.#before += partial.before;
  }

  /** The heaviest first: this tree is read as a ranking. */
  get children() {
    if (this.#callers) return this.#callers;
    const { columns, frames } = this.#source;
    /** By the index of its frame. @type {Map<number, InvertedNode>} */
    const callers = new Map();
    for (const partial of this.#partials) {
      if (partial.next === 0) continue;
      const at = columns.frame[partial.next];
      let caller = callers.get(at);
      if (!caller) callers.set(at, (caller = new InvertedNode(this.#source, frames[at], this)));
      partial.next = columns.parent[partial.next];
      caller.add(partial);
    }
    this.#partials = [];
    return (this.#callers = [...callers.values()].sort((a, b) => b.total - a.total));
  }
}

/** The first row has every frame's self time, and under each are its callers. @param {CallTree} tree */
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
 * @param {CallTree} tree @param {Frame} frame @param {(frame: Frame) => boolean} isIt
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
