// The call tree. It can be over a thousand deep, so nothing that walks it recurses.

import { Columns } from "./columns.js";
import { ROOT_FRAME, compareFrames, makeFrame } from "./frame.js";
import { runsLoop } from "./place.js";

/** @import { WireFrame, WireProfile, WireSample } from "../client/wire.js" */
/** @import { Frame } from "./frame.js" */

/** A handle on one index of a tree's columns, which say what each weight means. */
export class Node {
  #tree;
  #columns;
  /** @type {Node[]} */
  #sorted = [];
  /** The newest child when they were sorted. */
  #newest = 0;

  /** @param {Tree} tree @param {number} index */
  constructor(tree, index) {
    this.#tree = tree;
    this.#columns = tree.columns;
    this.index = index;
    this.frame = tree.frames[tree.columns.frame[index]];
    this.depth = tree.columns.depth[index];
  }

  /** @returns {Node | null} */
  get parent() {
    return this.index ? this.#tree.node(this.#columns.parent[this.index]) : null;
  }

  /** @param {Tree} tree */
  isIn(tree) {
    return tree === this.#tree;
  }

  get owner() {
    return this.#tree.ownerOf(this.index);
  }

  get self() {
    return this.#columns.self[this.index];
  }

  set self(weight) {
    this.#columns.self[this.index] = weight;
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

  /** @returns {readonly Node[]} */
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
    const frames = [];
    for (let node = /** @type {Node} */ (this); node.parent; node = node.parent) {
      frames.push(node.frame);
    }
    return frames.reverse();
  }
}

export class Tree {
  columns = new Columns();
  /** Each once: equal frames in one tree are one object. */
  frames = [ROOT_FRAME];
  root = new Node(this, 0);
  /** By index. Each is made when it is asked for, and most never are. */
  #nodes = new Map([[0, this.root]]);
  /** By key. @type {Map<string, number>} */
  #frameIndexes = new Map();
  /** By a frame's index: whether the search for an owner ends at it. */
  #endsSearch = [true];
  /** Indexes by id. A stream's ids are dense, and arrays fill much faster than maps. @type {number[]} */
  #frames = [];
  /** Likewise, by id plus one. */
  #stacks = [0];

  /** @param {number} index */
  node(index) {
    let node = this.#nodes.get(index);
    if (!node) this.#nodes.set(index, (node = new Node(this, index)));
    return node;
  }

  /** Its place in `frames`, where it is added if need be. @param {Frame} frame from any tree */
  indexOf(frame) {
    let at = this.#frameIndexes.get(frame.key);
    if (at === undefined) {
      this.#frameIndexes.set(frame.key, (at = this.frames.push(frame) - 1));
      this.#endsSearch.push(frame.kind === "own" || runsLoop(frame));
    }
    return at;
  }

  /**
   * The innermost frame of the user's code. Whoever started an event loop owns none of its steps.
   * @param {number} index
   */
  ownerOf(index) {
    const { parent, frame } = this.columns;
    while (!this.#endsSearch[frame[index]]) index = parent[index];
    const found = this.frames[frame[index]];
    return found.kind === "own" ? found : null;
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

  /** @param {number} id -1 is the root */
  stack(id) {
    return this.node(this.#indexOfStack(id));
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

/** @param {WireProfile} profile @param {(sample: WireSample) => number | undefined} weigh */
export function treeOfProfile(profile, weigh) {
  const tree = new Tree();
  profile.frames.forEach((wire, id) => tree.defineFrame(id, wire));
  profile.stacks.forEach((pair, id) => tree.defineStack(id, pair[0], pair[1]));
  for (const sample of profile.samples) {
    const weight = weigh(sample);
    if (weight) tree.stack(sample.stack).self += weight;
  }
  tree.sum();
  return tree;
}

/** @param {readonly Node[]} nodes @returns {Node | undefined} */
export function heaviest(nodes) {
  let best;
  for (const node of nodes) if (node.total > (best?.total ?? 0)) best = node;
  return best;
}
