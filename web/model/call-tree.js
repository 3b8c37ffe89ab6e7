// The call tree. It can be over a thousand deep, so nothing that walks it recurses.

import { TreeArrays } from "./call-tree-arrays.js";
import { ROOT_FRAME, compareFrames, makeFrame, operationFrame } from "./frame.js";

/** @import { WireFrame, WireProfile, WireSample } from "./api-types.js" */
/** @import { Frame } from "./frame.js" */

/** A handle on one index of a tree's columns, which say what each weight means. */
export class CallNode {
  #tree;
  #columns;
  /** @type {CallNode[]} */
  #sorted = [];
  /** The newest child when they were sorted. */
  #newest = 0;

  /** @param {CallTree} tree @param {number} index */
  constructor(tree, index) {
    this.#tree = tree;
    this.#columns = tree.columns;
    this.index = index;
    this.frame = tree.frames[tree.columns.frame[index]];
    this.depth = tree.columns.depth[index];
  }

  /** @returns {CallNode | null} */
  get parent() {
    return this.index ? this.#tree.node(this.#columns.parent[this.index]) : null;
  }

  /** @param {CallTree} tree */
  isIn(tree) {
    return tree === this.#tree;
  }

  get self() {
    return this.#columns.self[this.index];
  }

  get hidden() {
    return this.#columns.hidden[this.index];
  }

  set hidden(weight) {
    this.#columns.hidden[this.index] = weight;
  }

  get total() {
    return this.#columns.total[this.index];
  }

  get selfBefore() {
    return this.#columns.selfBefore[this.index];
  }

  get before() {
    return this.#columns.before[this.index];
  }

  get shownSelf() {
    return this.self - this.hidden;
  }

  /** @returns {readonly CallNode[]} */
  get children() {
    const { firstChild, nextSibling } = this.#columns;
    const newest = firstChild[this.index];
    if (newest === this.#newest) return this.#sorted;
    const nodes = [];
    for (let index = newest; index; index = nextSibling[index]) nodes.push(this.#tree.node(index));
    this.#newest = newest;
    return (this.#sorted = nodes.sort((a, b) => compareFrames(a.frame, b.frame)));
  }

  /** The frames from the outermost to this one, without the root. */
  path() {
    const { parent, frame } = this.#columns;
    const frames = [];
    for (let at = this.index; at > 0; at = parent[at]) frames.push(this.#tree.frames[frame[at]]);
    return frames.reverse();
  }
}

export class CallTree {
  columns = new TreeArrays();
  /** Each once: equal frames in one tree are one object. */
  frames = [ROOT_FRAME];
  root = new CallNode(this, 0);
  /** By index. Each is made when it is asked for, and most never are. */
  #nodes = new Map([[0, this.root]]);
  /** By key. @type {Map<string, number>} */
  #frameIndexes = new Map();

  /** Indexes by id. A stream's ids are dense, and arrays fill much faster than maps. @type {number[]} */
  #frames = [];
  /** Likewise, by id plus one. */
  #stacks = [0];
  /** By operation: from a node's index to that of its copy there. @type {Map<string, Map<number, number>>} */
  #copies = new Map();

  get hasOperations() {
    return this.#copies.size > 0;
  }

  /** @param {number} index */
  node(index) {
    let node = this.#nodes.get(index);
    if (!node) this.#nodes.set(index, (node = new CallNode(this, index)));
    return node;
  }

  /** Its place in `frames`, where it is added if need be. @param {Frame} frame from any tree */
  indexOf(frame) {
    let at = this.#frameIndexes.get(frame.key);
    if (at === undefined) {
      this.#frameIndexes.set(frame.key, (at = this.frames.push(frame) - 1));
    }
    return at;
  }

  /** @param {number} id @param {WireFrame} wire */
  defineFrame(id, wire) {
    this.#frames[id] = this.indexOf(makeFrame(wire));
  }

  /** @param {number} id @param {number} parentId @param {number} frameId */
  defineStack(id, parentId, frameId) {
    const frame = this.#frames[frameId];
    if (frame === undefined) throw new Error(`frame ${frameId} was never defined`);
    this.#stacks[id + 1] = this.columns.grow(this.#indexOfStack(parentId), frame);
  }

  /** @param {number} id */
  #indexOfStack(id) {
    const index = this.#stacks[id + 1];
    if (index === undefined) throw new Error(`stack ${id} was never defined`);
    return index;
  }

  /** The copy of a node under an operation's frame, which is made if need be. @param {number} index @param {string} operation */
  #indexUnder(index, operation) {
    const { columns } = this;
    let copies = this.#copies.get(operation);
    if (!copies) {
      const top = columns.grow(0, this.indexOf(makeFrame(operationFrame(operation))));
      this.#copies.set(operation, (copies = new Map([[0, top]])));
    }
    const uncopied = [];
    for (; !copies.has(index); index = columns.parent[index]) uncopied.push(index);
    let copy = copies.get(index) ?? 0;
    for (index of uncopied.reverse())
      copies.set(index, (copy = columns.grow(copy, columns.frame[index])));
    return copy;
  }

  /** @param {number} id of a stack @param {number} weight @param {string} [operation] which it ran in */
  addWeight(id, weight, operation) {
    let index = this.#indexOfStack(id);
    if (operation !== undefined) index = this.#indexUnder(index, operation);
    this.columns.self[index] += weight;
  }

  /** @param {number} id -1 is the root */
  stack(id) {
    return this.node(this.#indexOfStack(id));
  }

  /** Returns the leaf of a stack that a list gives frame by frame. @param {WireFrame[]} stack */
  addStack(stack) {
    return this.node(
      stack.reduce((parent, wire) => this.columns.grow(parent, this.indexOf(makeFrame(wire))), 0),
    );
  }

  /** Brings every total up to date. */
  sum() {
    this.columns.sum();
  }

  /** The nodes that have time of their own, hidden or not. Most have none. */
  weighted() {
    const { size, self } = this.columns;
    const nodes = [];
    for (let index = 0; index < size; index++) if (self[index] > 0) nodes.push(this.node(index));
    return nodes;
  }
}

/** @param {readonly CallNode[]} nodes @returns {CallNode | undefined} */
export function heaviest(nodes) {
  let best;
  for (const node of nodes) if (node.total > (best?.total ?? 0)) best = node;
  return best;
}

/**
 * Each stack goes under the operation that its sample is labelled with, if any.
 * @param {WireProfile} profile @param {string[]} fields of each sample, which add up to its weight
 * @param {(sample: WireSample) => boolean} [passes]
 */
export function treeOfProfile({ frames, stacks, samples, labels }, fields, passes) {
  const tree = new CallTree();
  frames.forEach((wire, id) => tree.defineFrame(id, wire));
  stacks.forEach((pair, id) => tree.defineStack(id, pair[0], pair[1]));
  for (const sample of samples) {
    const weights = /** @type {any} */ (sample);
    const weight = fields.reduce((sum, field) => sum + (weights[field] ?? 0), 0);
    if (weight && (!passes || passes(sample)))
      tree.addWeight(sample.stack, weight, labels?.[sample.labels ?? -1]?.operation);
  }
  tree.sum();
  return tree;
}
