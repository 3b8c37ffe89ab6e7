// The call tree. It can be over a thousand deep, so nothing that walks it recurses.

import { Columns } from "./columns.js";
import { ROOT_FRAME, compareFrames, makeFrame } from "./frame.js";
import { runsLoop } from "./place.js";

/** @import { WireFrame, WireProfile, WireSample } from "../client/wire.js" */
/** @import { Frame } from "./frame.js" */

/** Most nodes have a child or two, and a map for each would double the time to open a profile. */
const MOST_UNMAPPED = 6;

/** Its weights are in the tree's columns, which say what each means. */
export class Node {
  /** @type {Node | null} */
  firstChild = null;
  /** @type {Node | null} */
  nextSibling = null;
  #count = 0;
  #columns;
  /** @type {Map<string, Node> | null} */
  #byKey = null;
  /** @type {Node[] | null} */
  #sorted = null;

  /** @param {Frame} frame @param {Node | null} parent @param {Columns} columns @param {number} index */
  constructor(frame, parent, columns, index) {
    this.#columns = columns;
    this.frame = frame;
    this.parent = parent;
    this.index = index;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /**
     * The innermost frame of the user's code. Whoever started an event loop owns none of its steps.
     * @type {Frame | null}
     */
    this.owner = frame.kind === "own" ? frame : runsLoop(frame) ? null : (parent?.owner ?? null);
    if (parent) parent.#adopt(this);
  }

  /** @param {Node} child */
  #adopt(child) {
    child.nextSibling = this.firstChild;
    this.firstChild = child;
    this.#sorted = null;
    this.#byKey?.set(child.frame.key, child);
    if (++this.#count === MOST_UNMAPPED + 1) {
      this.#byKey = new Map(this.#unsorted().map((node) => [node.frame.key, node]));
    }
  }

  #unsorted() {
    const nodes = [];
    for (let node = this.firstChild; node; node = node.nextSibling) nodes.push(node);
    return nodes;
  }

  /** @param {Frame} frame from any tree */
  child({ key }) {
    if (this.#byKey) return this.#byKey.get(key);
    let node = this.firstChild;
    while (node && node.frame.key !== key) node = node.nextSibling;
    return node ?? undefined;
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
    return (this.#sorted ??= this.#unsorted().sort((a, b) => compareFrames(a.frame, b.frame)));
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
  root = new Node(ROOT_FRAME, null, this.columns, this.columns.add(0, 0));
  /** By index: a parent comes before its children. */
  nodes = [this.root];
  /** Each that a node has, once: equal frames in one tree are one object. */
  frames = [ROOT_FRAME];
  /** By key. @type {Map<string, number>} */
  #frameIndexes = new Map();
  /** By id. A stream's ids are dense, and arrays fill much faster than maps. @type {Frame[]} */
  #frames = [];
  /** By id, plus one. */
  #stacks = [this.root];

  /** @param {number} id @param {WireFrame} wire */
  defineFrame(id, wire) {
    this.#frames[id] = makeFrame(wire);
  }

  /** @param {number} id @param {number} parentId @param {number} frameId */
  defineStack(id, parentId, frameId) {
    const frame = this.#frames[frameId];
    if (!frame) throw new Error(`frame ${frameId} was never defined`);
    this.#stacks[id + 1] = this.grow(this.stack(parentId), frame);
  }

  /** The parent's child for that frame, which is added if need be. @param {Node} parent @param {Frame} frame */
  grow(parent, frame) {
    let node = parent.child(frame);
    if (node) return node;
    let at = this.#frameIndexes.get(frame.key);
    if (at === undefined) this.#frameIndexes.set(frame.key, (at = this.frames.push(frame) - 1));
    node = new Node(this.frames[at], parent, this.columns, this.columns.add(parent.index, at));
    this.nodes.push(node);
    return node;
  }

  /** @param {number} id -1 is the root */
  stack(id) {
    const node = this.#stacks[id + 1];
    if (!node) throw new Error(`stack ${id} was never defined`);
    return node;
  }

  /** Brings every total up to date. */
  sum() {
    this.columns.sum();
  }

  /** The nodes that have time of their own, hidden or not. Most have none. */
  weighted() {
    const { size, self } = this.columns;
    const nodes = [];
    for (let index = 0; index < size; index++) if (self[index] > 0) nodes.push(this.nodes[index]);
    return nodes;
  }
}

/** @param {WireProfile} profile @param {(sample: WireSample) => number | undefined} weigh */
export function treeOfProfile(profile, weigh) {
  const tree = new Tree();
  const frames = profile.frames.map(makeFrame);
  const weights = new Float64Array(profile.stacks.length);
  for (const sample of profile.samples) {
    const weight = weigh(sample) ?? 0;
    if (sample.stack < 0) tree.root.self += weight;
    else weights[sample.stack] += weight;
  }
  /** @type {Node[]} */
  const nodes = [];
  profile.stacks.forEach(([parent, frame], id) => {
    nodes.push(tree.grow(parent < 0 ? tree.root : nodes[parent], frames[frame]));
    nodes[id].self += weights[id];
  });
  tree.sum();
  return tree;
}

/** @param {readonly Node[]} nodes @returns {Node | undefined} */
export function heaviest(nodes) {
  let best;
  for (const node of nodes) if (node.total > (best?.total ?? 0)) best = node;
  return best;
}
