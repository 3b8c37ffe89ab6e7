// A tree's numbers, in one array for each kind. Every message has the page add up the whole tree,
// and that is ten times as fast over arrays as over objects.

const INITIAL_CAPACITY = 64;
const GOLDEN = 0x9e3779b1;
const INDEXES = /** @type {const} */ (["parent", "frame", "depth", "firstChild", "nextSibling"]);
const WEIGHTS = /** @type {const} */ (["self", "hidden", "selfBefore", "total", "before"]);

/** By a node's index. A parent comes before its children, and the root is 0. */
export class TreeArrays {
  size = 1;
  parent = new Int32Array(INITIAL_CAPACITY);
  /** An index into the tree's frames. */
  frame = new Int32Array(INITIAL_CAPACITY);
  depth = new Int32Array(INITIAL_CAPACITY);
  /** The newest comes first, and 0 is none. */
  firstChild = new Int32Array(INITIAL_CAPACITY);
  nextSibling = new Int32Array(INITIAL_CAPACITY);
  /** The weight of this frame alone. */
  self = new Float64Array(INITIAL_CAPACITY);
  /** How much of `self` the totals leave out. */
  hidden = new Float64Array(INITIAL_CAPACITY);
  /** With its callees, as of the last `sum`. */
  total = new Float64Array(INITIAL_CAPACITY);
  /** In a comparison: the parts of `self` and `total` that are the baseline's. */
  selfBefore = new Float64Array(INITIAL_CAPACITY);
  before = new Float64Array(INITIAL_CAPACITY);
  /** Until it is set, those two are all zeros, and are passed over. */
  isCompared = false;
  /** A hash table of the nodes, by parent and frame. */
  #slots = new Int32Array(2 * INITIAL_CAPACITY);
  #recurs = new Int32Array(0);
  #checked = 0;

  /**
   * The parent's child for that frame, which is added if need be. That may replace the arrays.
   * @param {number} parent @param {number} frame
   */
  grow(parent, frame) {
    if (this.size === this.parent.length) this.#doubleCapacity();
    const slot = this.#slotOf(parent, frame);
    if (this.#slots[slot]) return this.#slots[slot];
    const index = (this.#slots[slot] = this.size++);
    this.parent[index] = parent;
    this.frame[index] = frame;
    this.depth[index] = this.depth[parent] + 1;
    this.nextSibling[index] = this.firstChild[parent];
    return (this.firstChild[parent] = index);
  }

  /** That of the node, or the free one where it would go. @param {number} parent @param {number} frame */
  #slotOf(parent, frame) {
    const slots = this.#slots;
    const mask = slots.length - 1;
    let slot = Math.imul(Math.imul(frame, GOLDEN) + parent, GOLDEN) >>> Math.clz32(mask);
    for (let index; (index = slots[slot]); slot = (slot + 1) & mask) {
      if (this.parent[index] === parent && this.frame[index] === frame) break;
    }
    return slot;
  }

  #doubleCapacity() {
    const capacity = 2 * this.size;
    for (const name of INDEXES) this[name] = copiedInto(this[name], new Int32Array(capacity));
    for (const name of WEIGHTS) this[name] = copiedInto(this[name], new Float64Array(capacity));
    this.#slots = new Int32Array(2 * capacity);
    for (let index = 1; index < this.size; index++) {
      this.#slots[this.#slotOf(this.parent[index], this.frame[index])] = index;
    }
  }

  sum() {
    const { size, parent, self, hidden, selfBefore, total, before } = this;
    for (let index = 0; index < size; index++) total[index] = self[index] - hidden[index];
    for (let index = size - 1; index > 0; index--) total[parent[index]] += total[index];
    if (!this.isCompared) return;
    before.set(selfBefore);
    for (let index = size - 1; index > 0; index--) before[parent[index]] += before[index];
  }

  /** 1 for each node that has a caller with its own frame. Only new nodes are checked. */
  recursions() {
    const { size, parent, frame } = this;
    if (this.#recurs.length < size)
      this.#recurs = copiedInto(this.#recurs, new Int32Array(parent.length));
    for (; this.#checked < size; this.#checked++) {
      const index = this.#checked;
      let caller = parent[index];
      while (caller > 0 && frame[caller] !== frame[index]) caller = parent[caller];
      this.#recurs[index] = Number(caller > 0);
    }
    return this.#recurs;
  }

  /**
   * Visits every node that has time, but for the root, depth first.
   * @param {(index: number) => void} enter @param {(index: number) => void} leave
   */
  walk(enter, leave) {
    const { parent, firstChild, nextSibling, total } = this;
    /** It, or the next of its siblings that has time. @param {number} index */
    const nextWeighted = (index) => {
      while (index > 0 && total[index] <= 0) index = nextSibling[index];
      return index;
    };
    for (let index = nextWeighted(firstChild[0]); index > 0;) {
      enter(index);
      let onward = nextWeighted(firstChild[index]);
      for (; onward === 0 && index > 0; index = parent[index]) {
        leave(index);
        onward = nextWeighted(nextSibling[index]);
      }
      index = onward;
    }
  }
}

/** @template {Int32Array | Float64Array} T @param {T} values @param {T} target */
function copiedInto(values, target) {
  target.set(values);
  return target;
}
