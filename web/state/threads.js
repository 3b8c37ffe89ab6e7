// Which threads are listed, and whose stack is shown.

import { stateLabel } from "../words.js";
import { memo } from "./memo.js";
import { frameMatches } from "./search.js";

/** @import { Thread } from "./replica.js" */
/** @import { State } from "./store.js" */
/** @import { Node } from "./tree.js" */

/**
 * The one frame that best says where a thread is: the innermost of the user's own, if there is
 * one, since most waiting threads end in the same few library frames. Else Python's innermost.
 * @param {Node} leaf
 */
export function tellingFrame(leaf) {
  let python = null;
  for (let node = leaf; node.parent; node = node.parent) {
    if (node.frame.kind === "own") return node.frame;
    if (node.frame.kind !== "native") python ??= node.frame;
  }
  return python ?? (leaf.parent ? leaf.frame : null);
}

/** @param {Thread} thread @param {string} needle */
function threadMatches({ name, pid, id, state, holdsGil, leaf }, needle) {
  const text = `${name} ${pid} ${id} ${stateLabel(state)} ${holdsGil ? "GIL" : ""}`;
  if (text.toLowerCase().includes(needle)) return true;
  for (let node = leaf; node.parent; node = node.parent) {
    if (frameMatches(node.frame, needle)) return true;
  }
  return false;
}

const matchingThreads = memo(
  /** @param {Thread[]} threads @param {string} search */
  (threads, search) => {
    const needle = search.trim().toLowerCase();
    return needle ? threads.filter((thread) => threadMatches(thread, needle)) : threads;
  },
);

/** @param {State} state */
export function listedThreads({ dump, threads, threadSearch }) {
  return matchingThreads(dump?.threads ?? threads, threadSearch);
}

/** @param {State} state @returns {Thread | undefined} */
export function inspectedThread(state) {
  const listed = listedThreads(state);
  return listed.find(({ key }) => key === state.inspected) ?? listed[0];
}
