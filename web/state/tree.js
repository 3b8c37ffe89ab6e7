// The call tree. It can be over a thousand deep, so nothing that walks it recurses.

import { ROOT_FRAME, compareFrames, makeFrame } from "./frame.js";

/** @import { Mode, WireFrame, WireProfile } from "../client/wire.js" */
/** @import { Frame } from "./frame.js" */

export class Node {
  /** Microseconds in this frame alone. */
  self = 0;
  /** With its callees, as of the tree's last `sum`. */
  total = 0;
  /** Whether the totals leave out its own time. */
  isHidden = false;
  /** @type {Map<string, Node> | null} */
  #byKey = null;
  /** @type {Node[] | null} */
  #sorted = null;

  /** @param {Frame} frame @param {Node | null} parent @param {number} index */
  constructor(frame, parent, index) {
    this.frame = frame;
    this.parent = parent;
    this.index = index;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    if (parent) {
      (parent.#byKey ??= new Map()).set(frame.key, this);
      parent.#sorted = null;
    }
  }

  /** @param {Frame} frame from any tree */
  child(frame) {
    return this.#byKey?.get(frame.key);
  }

  get shownSelf() {
    return this.isHidden ? 0 : this.self;
  }

  /** @returns {readonly Node[]} */
  get children() {
    this.#sorted ??= [...(this.#byKey?.values() ?? [])].sort((a, b) =>
      compareFrames(a.frame, b.frame),
    );
    return this.#sorted;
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
  root = new Node(ROOT_FRAME, null, 0);
  /** By index: a parent comes before its children. */
  nodes = [this.root];
  /** How many nodes have any time. */
  weighted = 0;
  /** @type {Map<number, Frame>} */
  #frames = new Map();
  #stacks = new Map([[-1, this.root]]);

  /** @param {number} id @param {WireFrame} wire */
  defineFrame(id, wire) {
    this.#frames.set(id, makeFrame(wire));
  }

  /** @param {number} id @param {number} parentId @param {number} frameId */
  defineStack(id, parentId, frameId) {
    const parent = this.stack(parentId);
    const frame = this.#frames.get(frameId);
    if (!frame) throw new Error(`frame ${frameId} was never defined`);
    let node = parent.child(frame);
    if (!node) {
      node = new Node(frame, parent, this.nodes.length);
      this.nodes.push(node);
    }
    this.#stacks.set(id, node);
  }

  /** @param {number} id -1 is the root */
  stack(id) {
    const node = this.#stacks.get(id);
    if (!node) throw new Error(`stack ${id} was never defined`);
    return node;
  }

  /** Brings every total up to date. */
  sum() {
    for (const node of this.nodes) node.total = node.shownSelf;
    this.weighted = 0;
    for (let index = this.nodes.length - 1; index > 0; index--) {
      const { parent, total } = this.nodes[index];
      if (parent) parent.total += total;
      if (total > 0) this.weighted++;
    }
  }

  /** The node at the end of a path from any tree. @param {Frame[]} path */
  find(path) {
    /** @type {Node | undefined} */
    let node = this.root;
    for (const frame of path) node = node?.child(frame);
    return node;
  }
}

/** @param {WireProfile} profile @param {Mode} mode */
export function treeOfProfile(profile, mode) {
  const tree = new Tree();
  profile.frames.forEach((frame, id) => tree.defineFrame(id, frame));
  profile.stacks.forEach(([parent, frame], id) => tree.defineStack(id, parent, frame));
  for (const sample of profile.samples) tree.stack(sample.stack).self += sample[mode] ?? 0;
  tree.sum();
  return tree;
}

/** @param {readonly Node[]} nodes @returns {Node | undefined} */
export function heaviest(nodes) {
  let best;
  for (const node of nodes) if (node.total > (best?.total ?? 0)) best = node;
  return best;
}
