// A thread as the page lists it, and the names of its states.

import { printable } from "../base/formatting.js";
import { CallTree } from "./call-tree.js";
import { makeFrame } from "./frame.js";

/** @import { WireDump, WireThread } from "./api-types.js" */
/** @import { CallNode } from "./call-tree.js" */
/** @import { Frame } from "./frame.js" */

/**
 * @typedef {object} Thread
 * @property {string} key
 * @property {number} pid
 * @property {number} id
 * @property {string} name
 * @property {string} state
 * @property {boolean} holdsGil
 * @property {number} since
 * @property {(ThreadIdentity & {lock: string, takenAt: Frame | undefined}) | null} blockedBy the holder of the lock that it waits for
 * @property {CallNode} leaf the innermost frame; the root if it has none
 */

/** @typedef {Pick<Thread, "key" | "pid" | "id" | "name">} ThreadIdentity */

const NAMES = new Intl.Collator("en", { numeric: true });

/** In the order in which a lane stacks them, from the bottom. */
export const STATES = /** @type {const} */ ([
  "running",
  "gil_wait",
  "lock_wait",
  "io_wait",
  "sleeping",
  "waiting",
]);

const STATE_LABELS = new Map([
  ["running", "running"],
  ["gil_wait", "GIL wait"],
  ["lock_wait", "lock wait"],
  ["io_wait", "I/O wait"],
  ["holds_gil", "holding the GIL"],
]);

/** @param {string} state */
export function stateLabel(state) {
  return STATE_LABELS.get(state) ?? state;
}

/** Tells a thread, or a group of tasks, from those of every process. @param {{pid: number, id: number}} row */
export function keyOf({ pid, id }) {
  return `${pid}-${id}`;
}

/** @param {{pid: number, id: number, name: string}} row @returns {ThreadIdentity} */
export function threadIdentity({ pid, id, name }) {
  return { key: keyOf({ pid, id }), pid, id, name: printable(name) || `Thread ${id}` };
}

/**
 * @template Stack, Place @param {WireThread<Stack, Place>} row @param {CallNode} leaf
 * @param {(place: Place) => Frame | undefined} frameAt @returns {Thread}
 */
export function threadOf(row, leaf, frameAt) {
  const holder = row.blocked_by;
  return {
    ...threadIdentity(row),
    state: row.state,
    holdsGil: row.holds_gil,
    since: row.since,
    blockedBy: holder
      ? {
          ...threadIdentity(holder),
          lock: printable(holder.lock ?? ""),
          takenAt: frameAt(holder.taken_at),
        }
      : null,
    leaf,
  };
}

/** @param {WireDump["threads"]} rows */
export function threadsOfDump(rows) {
  const tree = new CallTree();
  return rows
    .map((row) =>
      threadOf(row, tree.addStack(row.stack), (wire) => (wire ? makeFrame(wire) : undefined)),
    )
    .sort(compareThreads);
}

/**
 * The main thread first, then by name: that keeps a pool together, and ids wrap round.
 * @param {ThreadIdentity} a @param {ThreadIdentity} b
 */
export function compareThreads(a, b) {
  const mainFirst = Number(b.id === b.pid) - Number(a.id === a.pid);
  return a.pid - b.pid || mainFirst || NAMES.compare(a.name, b.name) || a.id - b.id;
}
