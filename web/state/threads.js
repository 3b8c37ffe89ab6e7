// Which threads are listed, and whose stack is shown.

import { stateLabel } from "../words.js";
import { memo } from "./memo.js";
import { frameMatches } from "./search.js";

/** @import { Thread } from "./replica.js" */
/** @import { State } from "./store.js" */
/** @import { Node } from "./tree.js" */

/**
 * The one frame that best says where a thread is: the innermost of the user's own, if there is
 * one. Most waiting threads end in the same few library frames.
 * @param {Node} leaf
 */
export function tellingFrame(leaf) {
  for (let node = leaf; node.parent; node = node.parent) {
    if (node.frame.kind === "own") return node.frame;
  }
  return leaf.parent ? leaf.frame : null;
}

/** @param {Thread} thread @param {string} needle */
function threadMatches({ name, id, state, holdsGil, leaf }, needle) {
  const text = `${name} ${id} ${stateLabel(state)} ${holdsGil ? "GIL" : ""}`;
  if (text.toLowerCase().includes(needle)) return true;
  for (let node = leaf; node.parent; node = node.parent) {
    if (frameMatches(node.frame, needle)) return true;
  }
  return false;
}

export const listedThreads = memo(
  /** @param {Thread[]} threads @param {string} search */
  (threads, search) => {
    const needle = search.trim().toLowerCase();
    return needle ? threads.filter((thread) => threadMatches(thread, needle)) : threads;
  },
);

/** @param {State} state @returns {Thread | undefined} */
export function inspectedThread({ threads, threadSearch, inspected }) {
  const listed = listedThreads(threads, threadSearch);
  return listed.find(({ key }) => key === inspected) ?? listed[0];
}
