// The page's copy of the server's view: one snapshot, and the deltas since.

import { printable } from "../format.js";
import { Tree } from "./tree.js";

/** @import { Message, WirePlace, WireThread } from "../client/wire.js" */
/** @import { Node } from "./tree.js" */

/**
 * @typedef {object} Thread
 * @property {string} key
 * @property {number} pid
 * @property {number} id
 * @property {string} name
 * @property {string} state
 * @property {boolean} holdsGil
 * @property {number} since
 * @property {Node} leaf the innermost frame; the root if it has none
 */

/** @typedef {Pick<Thread, "key" | "pid" | "id" | "name">} Identity */

const SPARE_NODES = 20000;
const NAMES = new Intl.Collator("en", { numeric: true });

/** @param {{pid: number, id: number}} thread */
function keyOf({ pid, id }) {
  return `${pid}-${id}`;
}

/** @param {{pid: number, id: number, name: string}} row @returns {Identity} */
export function identityOf({ pid, id, name }) {
  return { key: keyOf({ pid, id }), pid, id, name: printable(name) || `Thread ${id}` };
}

/** @param {WireThread<unknown>} row @param {Node} leaf @returns {Thread} */
function threadOf(row, leaf) {
  return { ...identityOf(row), state: row.state, holdsGil: row.holds_gil, since: row.since, leaf };
}

/** @param {WireThread<WirePlace[]>[]} rows */
export function threadsOfDump(rows) {
  const tree = new Tree();
  let next = 0;
  const threads = rows.map((row) => {
    let leaf = -1;
    for (const frame of row.stack) {
      tree.defineFrame(next, { ...frame, first_line: 0 });
      tree.defineStack(next, leaf, next);
      leaf = next++;
    }
    return threadOf(row, tree.stack(leaf));
  });
  return threads.sort(compareThreads);
}

/**
 * The main thread first, then by name: that keeps a pool together, and ids wrap round.
 * @param {Identity} a @param {Identity} b
 */
export function compareThreads(a, b) {
  const mainFirst = Number(b.id === b.pid) - Number(a.id === a.pid);
  return a.pid - b.pid || mainFirst || NAMES.compare(a.name, b.name) || a.id - b.id;
}

export class Replica {
  /** Whoever shows it sums it. */
  tree = new Tree();
  /** A new array whenever a row changes. @type {Thread[]} */
  threads = [];
  /** @type {Map<string, Thread>} */
  #threads = new Map();
  #snapshotSize = 0;

  /** @param {Message} message */
  apply(message) {
    const { tree } = this;
    for (const frame of message.frames) tree.defineFrame(frame.id, frame);
    for (const [id, parent, frame] of message.stacks) tree.defineStack(id, parent, frame);
    for (const [id, change] of message.weights) tree.stack(id).self += change;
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

  /** @param {Message} message */
  #applyThreads({ exited, threads }) {
    for (const thread of exited) this.#threads.delete(keyOf(thread));
    for (const row of threads) {
      this.#threads.set(keyOf(row), threadOf(row, this.tree.stack(row.stack)));
    }
    this.threads = [...this.#threads.values()].sort(compareThreads);
  }
}
