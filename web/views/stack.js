// A stack as a list, innermost frame first, and the one that shows a thread's.

import { locationOf } from "../state/frame.js";
import { inspectedThread } from "../state/threads.js";
import { byId, make, setText } from "./dom.js";

/** @import { Frame } from "../state/frame.js" */
/** @import { Store } from "../state/store.js" */

/** @param {Frame} frame */
function frameItem(frame) {
  const place = make("span", "muted", locationOf(frame));
  const item = make("li", "", make("span", "", frame.name), place);
  item.dataset.kind = frame.kind;
  item.title = `${frame.name}\n${locationOf(frame, frame.file)}`;
  return item;
}

/**
 * Returns the way to fill a list with a stack, which is given outermost first.
 * @param {HTMLElement} list @returns {(stack: Frame[] | undefined) => void}
 */
export function makeStackList(list) {
  /** @type {Frame[] | undefined} */
  let shown;
  return (stack) => {
    const isSame =
      shown?.length === stack?.length && shown?.every(({ key }, at) => key === stack?.[at].key);
    if (isSame) return;
    shown = stack;
    list.replaceChildren(...(stack ?? []).map(frameItem).reverse());
    if (stack?.length === 0) list.append(make("li", "muted", "No Python frame"));
  };
}

/** @param {Store} store */
export function mountStack(store) {
  const showStack = makeStackList(byId("stack"));
  store.subscribe((state) => {
    const thread = inspectedThread(state);
    setText(byId("stack-title"), state.dump ? "Mixed stack" : "Stack");
    setText(byId("stack-thread"), thread ? `${thread.name} · ${thread.id}` : "");
    showStack(thread?.leaf.path());
  });
}
