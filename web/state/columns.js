// A tree's numbers, in one array for each kind. Every message has the page add up the whole tree,
// and that is ten times as fast over arrays as over objects.

const FIRST_ROOM = 64;
const INDEXES = /** @type {const} */ (["parent", "frame"]);
const WEIGHTS = /** @type {const} */ (["self", "hidden", "selfBefore", "total", "before"]);

/** By a node's index. A parent comes before its children, and the root is 0. */
export class Columns {
  size = 0;
  parent = new Int32Array(FIRST_ROOM);
  /** An index into the tree's frames. */
  frame = new Int32Array(FIRST_ROOM);
  /** Microseconds in this frame alone. */
  self = new Float64Array(FIRST_ROOM);
  /** How much of `self` the totals leave out. */
  hidden = new Float64Array(FIRST_ROOM);
  /** With its callees, as of the last `sum`. */
  total = new Float64Array(FIRST_ROOM);
  /** In a comparison: the parts of `self` and `total` that are the baseline's. */
  selfBefore = new Float64Array(FIRST_ROOM);
  before = new Float64Array(FIRST_ROOM);
  #recurs = new Int32Array(0);
  #checked = 0;

  /** Returns the new index. It may replace the arrays. @param {number} parent @param {number} frame */
  add(parent, frame) {
    if (this.size === this.parent.length) {
      for (const name of INDEXES) this[name] = widened(this[name], new Int32Array(2 * this.size));
      for (const name of WEIGHTS) this[name] = widened(this[name], new Float64Array(2 * this.size));
    }
    this.parent[this.size] = parent;
    this.frame[this.size] = frame;
    return this.size++;
  }

  sum() {
    const { size, parent, self, hidden, selfBefore, total, before } = this;
    for (let index = 0; index < size; index++) total[index] = self[index] - hidden[index];
    before.set(selfBefore);
    for (let index = size - 1; index > 0; index--) {
      total[parent[index]] += total[index];
      before[parent[index]] += before[index];
    }
  }

  /** 1 for each node that has a caller with its own frame. Only new nodes are looked at. */
  recursions() {
    const { size, parent, frame } = this;
    if (this.#recurs.length < size)
      this.#recurs = widened(this.#recurs, new Int32Array(parent.length));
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
    const { size, parent, total } = this;
    const [first, next] = [new Int32Array(size), new Int32Array(size)];
    for (let index = size - 1; index > 0; index--) {
      if (total[index] <= 0) continue;
      next[index] = first[parent[index]];
      first[parent[index]] = index;
    }
    for (let index = first[0]; index > 0;) {
      enter(index);
      let onward = first[index];
      for (; onward === 0 && index > 0; index = parent[index]) {
        leave(index);
        onward = next[index];
      }
      index = onward;
    }
  }
}

/** @template {Int32Array | Float64Array} T @param {T} values @param {T} wider */
function widened(values, wider) {
  wider.set(values);
  return wider;
}
