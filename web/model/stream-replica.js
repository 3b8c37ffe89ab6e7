// The page's copy of the streamed profile and threads: one snapshot, and the deltas since.

import { CallTree } from "./call-tree.js";
import { compareThreads, keyOf, threadOf } from "./thread.js";

/** @import { StreamMessage } from "./api-types.js" */
/** @import { Thread } from "./thread.js" */

const SPARE_NODES = 20000;

export class StreamReplica {
  /** Its totals are stale until `sum` is called. */
  tree = new CallTree();
  /** A new array whenever a row changes. @type {Thread[]} */
  threads = [];
  /** @type {Map<string, Thread>} */
  #threads = new Map();
  #snapshotSize = 0;

  /** @param {StreamMessage} message */
  apply(message) {
    const { tree } = this;
    for (const frame of message.frames) tree.defineFrame(frame.id, frame);
    for (const [id, parent, frame] of message.stacks) tree.defineStack(id, parent, frame);
    for (const [id, change, operation] of message.weights) tree.addWeight(id, change, operation);
    if (message.type === "snapshot") this.#snapshotSize = tree.columns.size;
    if (message.exited.length + message.threads.length > 0) this.#applyThreads(message);
  }

  /**
   * A stream never takes a definition back, so stacks that have left the window pile up. Once
   * they are most of the tree, a new snapshot is the way to be rid of them.
   */
  get isBloated() {
    const { size, parent, self } = this.tree.columns;
    if (size <= 2 * this.#snapshotSize + SPARE_NODES) return false;
    const isNeeded = new Uint8Array(size);
    let needed = 0;
    for (let index = size - 1; index > 0; index--) {
      if (self[index] > 0 || isNeeded[index]) needed += isNeeded[parent[index]] = 1;
    }
    return size > 2 * needed + SPARE_NODES;
  }

  /** @param {StreamMessage} message */
  #applyThreads({ exited, threads }) {
    for (const thread of exited) this.#threads.delete(keyOf(thread));
    const lastFrameOf = (/** @type {number} */ stack) => this.tree.stack(stack).path().at(-1);
    for (const row of threads) {
      this.#threads.set(keyOf(row), threadOf(row, this.tree.stack(row.stack), lastFrameOf));
    }
    this.threads = [...this.#threads.values()].sort(compareThreads);
  }
}
