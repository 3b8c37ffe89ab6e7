// A deadlock's cycle: who waits for whom, for what, and where.

import { printable } from "../../base/formatting.js";
import { codeLineOf } from "../../model/frame.js";
import { make } from "../../widgets/dom-helpers.js";
import { makeStackList } from "../../widgets/stack-list.js";

/** @import { CycleMember } from "../../analysis/finding-groups.js" */
/** @import { OnFrame } from "../../widgets/stack-list.js" */

/** What a deadlocked thread waits for: the words around a name, then how that is known. */
const WAIT_KINDS = new Map([
  ["owned_lock", ["a lock that ", " holds", "The lock records its owner."]],
  ["entered_lock", ["a lock that ", " holds", "That thread is inside a with block on the lock."]],
  [
    "unowned_lock",
    ["a lock that ", " may hold", "Not certain: that thread only refers to the lock."],
  ],
  ["join", ["", " to end", "It joins that thread, with no timeout."]],
  ["gil", ["the GIL, which ", " holds", "No Python code runs until that thread lets it go."]],
]);

/** @param {CycleMember} member @param {number} index @param {CycleMember[]} cycle @param {OnFrame} onFrame */
function memberItem(
  { name, thread, waits_for: waitKind, stack, lock, taken_at: takenAt },
  index,
  cycle,
  onFrame,
) {
  const [before, after, evidence] = WAIT_KINDS.get(waitKind) ?? ["", "", waitKind];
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
    make(
      "p",
      "evidence",
      printable(
        [lock && `The lock is ${lock}.`, takenAt && `It was taken in ${takenAt}.`, evidence]
          .filter(Boolean)
          .join(" "),
      ),
    ),
    frames,
  );
  item.dataset.waitKind = waitKind;
  return item;
}

/**
 * Returns the way to fill a list with a cycle.
 * @param {HTMLElement} list @param {OnFrame} onFrame @returns {(cycle: CycleMember[]) => void}
 */
export function makeCycleList(list, onFrame) {
  let shown = "";
  return (cycle) => {
    // An ongoing finding comes anew with each message, and must not lose its scroll or its focus.
    const next = JSON.stringify(cycle, (name, value) =>
      name === "stack" ? value.map(codeLineOf) : value,
    );
    if (next === shown) return;
    shown = next;
    list.replaceChildren(
      ...cycle.map((member, index) => memberItem(member, index, cycle, onFrame)),
    );
  };
}
