// A stack as a list, innermost frame first. A frame leads to its source.

import { fullNameOf, isPython, locationOf } from "../model/frame.js";
import { make, makeRows, onPress, setText } from "./dom-helpers.js";

/** @import { Frame } from "../model/frame.js" */
/** @typedef {(frame: Frame, stack: Frame[]) => void} OnFrame */

class StackRow {
  name = make("span", "");
  location = make("span", "muted");
  button = make("button", "frame", this.name, this.location);
  element = make("li", "", this.button);
}

/**
 * Returns the way to fill a list with a stack, which is given outermost first.
 * @param {HTMLElement} list @param {OnFrame} onFrame @returns {(stack: Frame[] | undefined) => void}
 */
export function makeStackList(list, onFrame) {
  const showRows = makeRows(list, () => new StackRow());
  const none = make("li", "muted", "No Python frame");
  /** @type {Frame[] | undefined} */
  let shown;
  return (stack) => {
    const isSame =
      shown?.length === stack?.length && shown?.every(({ key }, at) => key === stack?.[at].key);
    if (isSame) return;
    shown = stack;
    none.remove();
    showRows([...(stack ?? [])].reverse(), (item, frame, index) => {
      setText(item.name, frame.name);
      setText(item.location, locationOf(frame));
      item.button.dataset.kind = frame.kind;
      item.button.title = fullNameOf(frame);
      item.button.tabIndex = index === 0 ? 0 : -1; // the arrow keys reach the rest
      item.button.ariaDisabled = String(!isPython(frame));
      onPress(item.button, () => isPython(frame) && onFrame(frame, stack ?? []));
    });
    if (stack?.length === 0) list.append(none);
  };
}

/** Moves the focus from one frame of a stack to the next. @param {-1 | 1} way */
export function stepInStack(way) {
  const item = document.activeElement?.parentElement;
  (way > 0 ? item?.nextElementSibling : item?.previousElementSibling)
    ?.querySelector("button")
    ?.focus();
}
