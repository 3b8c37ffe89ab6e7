// One thread's current stack, innermost frame first.

import { locationOf } from "../state/frame.js";
import { memo } from "../state/memo.js";
import { inspectedThread } from "../state/threads.js";
import { byId, make, setText } from "./dom.js";

/** @import { Frame } from "../state/frame.js" */
/** @import { Store } from "../state/store.js" */
/** @import { Node } from "../state/tree.js" */

/** @param {Frame} frame */
function frameItem(frame) {
  const place = make("span", "muted", locationOf(frame));
  const item = make("li", "", make("span", "", frame.name), place);
  item.dataset.kind = frame.kind;
  item.title = `${frame.name}\n${locationOf(frame, frame.file)}`;
  return item;
}

/** @param {Store} store */
export function mountStack(store) {
  const list = byId("stack");
  const showStack = memo((/** @type {Node | undefined} */ leaf) => {
    list.replaceChildren(...(leaf?.path() ?? []).reverse().map(frameItem));
    if (leaf && !leaf.parent) list.append(make("li", "muted", "No Python frame"));
  });

  store.subscribe((state) => {
    const thread = inspectedThread(state);
    setText(byId("stack-thread"), thread ? `${thread.name} · ${thread.id}` : "");
    showStack(thread?.leaf);
  });
}
