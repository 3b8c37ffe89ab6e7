// Which threads are listed, and whose stack is shown.

import { memo } from "../base/memo.js";
import { stateLabel } from "../model/thread.js";
import { frameMatches } from "./search-matches.js";

/** @import { Thread } from "../model/thread.js" */
/** @import { State } from "./store.js" */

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
