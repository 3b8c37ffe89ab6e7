// The help pop-over, which lists the keys.

import { byId, make } from "../../widgets/dom-helpers.js";

/** @import { KeyScope } from "./keyboard-shortcuts.js" */

const CAPS = new Map([
  ["ArrowUp", "↑"],
  ["ArrowDown", "↓"],
  ["ArrowLeft", "←"],
  ["ArrowRight", "→"],
  ["Escape", "Esc"],
  ["Backspace", "⌫"],
  ["PageUp", "PgUp"],
  ["PageDown", "PgDn"],
]);

/** @param {string} key */
function capOf(key) {
  return make("kbd", "", CAPS.get(key) ?? key.replace(/^[A-Z]$/, "⇧$&"));
}

/** @param {KeyScope[]} scopes */
export function mountHelp(scopes) {
  for (const { title, bindings } of scopes) {
    const entries = bindings.flatMap(([help, keys]) => {
      const names = Object.keys(keys);
      const caps = names[0] === "1" ? ["1–9"] : names;
      return [make("dt", "", ...caps.map(capOf)), make("dd", "", help)];
    });
    byId("key-list").append(make("div", "", make("h3", "", title), make("dl", "", ...entries)));
  }
}
