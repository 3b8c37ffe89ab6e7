// A deadlock's cycle: who waits for whom, for what, and where.

import { BONDS } from "../words.js";
import { make } from "./dom.js";
import { makeStackList } from "./stack.js";

/** @import { Member } from "../state/findings.js" */
/** @import { OnFrame } from "./stack.js" */

/** @param {Member} member @param {number} index @param {Member[]} cycle @param {OnFrame} onFrame */
function memberItem({ name, thread, waits_for: bond, stack }, index, cycle, onFrame) {
  const [before, after, evidence] = BONDS.get(bond) ?? ["", "", bond];
  const next = make("strong", "", cycle[(index + 1) % cycle.length].name);
  const who = make("strong", "", name);
  who.title = `Thread ${thread}`;
  const frames = make("ol", "stack");
  frames.ariaLabel = `Stack of ${name}, innermost frame first`;
  makeStackList(frames, onFrame)(stack);
  const item = make(
    "li",
    "",
    make("p", "", who, ` waits for ${before}`, next, after),
    make("p", "evidence", evidence),
    frames,
  );
  item.dataset.bond = bond;
  return item;
}

/**
 * Returns the way to fill a list with a cycle.
 * @param {HTMLElement} list @param {OnFrame} onFrame @returns {(cycle: Member[]) => void}
 */
export function makeCycleList(list, onFrame) {
  let shown = "";
  return (cycle) => {
    // An ongoing finding comes anew with each message, and must not lose its scroll or its focus.
    const next = JSON.stringify(cycle, ["thread", "name", "waits_for", "stack", "key"]);
    if (next === shown) return;
    shown = next;
    list.replaceChildren(
      ...cycle.map((member, index) => memberItem(member, index, cycle, onFrame)),
    );
  };
}
