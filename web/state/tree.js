// The call tree. It can be over a thousand deep, so nothing that walks it recurses.

import { ROOT_FRAME, compareFrames, makeFrame } from "./frame.js";
import { runsLoop } from "./place.js";

/** @import { WireFrame, WireProfile, WireSample } from "../client/wire.js" */
/** @import { Frame } from "./frame.js" */

/** Most nodes have a child or two, and a map for each would double the time to open a profile. */
const MOST_UNMAPPED = 6;

export class Node {
  /** Microseconds in this frame alone. */
  self = 0;
  /** With its callees, as of the tree's last `sum`. */
  total = 0;
  /** How much of `self` the totals leave out. */
  hidden = 0;
  /** In a comparison: the parts of `self` and `total` that are the baseline's. */
  selfBefore = 0;
  before = 0;
  /** @type {Node | null} */
  firstChild = null;
  /** @type {Node | null} */
  nextSibling = null;
  #count = 0;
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
  root = new Node(ROOT_FRAME, null, 0);
  /** By index: a parent comes before its children. */
  nodes = [this.root];
  /** @type {Map<number, Frame>} */
  #frames = new Map();
  #stacks = new Map([[-1, this.root]]);

  /** @param {number} id @param {WireFrame} wire */
  defineFrame(id, wire) {
    this.#frames.set(id, makeFrame(wire));
  }

  /** @param {number} id @param {number} parentId @param {number} frameId */
  defineStack(id, parentId, frameId) {
    const frame = this.#frames.get(frameId);
    if (!frame) throw new Error(`frame ${frameId} was never defined`);
    this.#stacks.set(id, this.grow(this.stack(parentId), frame));
  }

  /** The parent's child for that frame, which is added if need be. @param {Node} parent @param {Frame} frame */
  grow(parent, frame) {
    let node = parent.child(frame);
    if (!node) this.nodes.push((node = new Node(frame, parent, this.nodes.length)));
    return node;
  }

  /** @param {number} id -1 is the root */
  stack(id) {
    const node = this.#stacks.get(id);
    if (!node) throw new Error(`stack ${id} was never defined`);
    return node;
  }

  /** Brings every total up to date. */
  sum() {
    const { nodes } = this;
    for (const node of nodes) {
      node.total = node.self - node.hidden;
      node.before = node.selfBefore;
    }
    for (let index = nodes.length - 1; index > 0; index--) {
      const node = nodes[index];
      const parent = /** @type {Node} */ (node.parent);
      parent.total += node.total;
      parent.before += node.before;
    }
  }

  /**
   * Visits every node that has time, but for the root, depth first.
   * @param {(node: Node) => void} enter @param {(node: Node) => void} leave
   */
  walk(enter, leave) {
    let parent = this.root;
    let node = parent.firstChild;
    while (node || parent.parent) {
      if (!node) {
        leave(parent);
        node = parent.nextSibling;
        parent = /** @type {Node} */ (parent.parent);
      } else if (node.total > 0) {
        enter(node);
        parent = node;
        node = node.firstChild;
      } else {
        node = node.nextSibling;
      }
    }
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
