// The sheet of keys.

import { byId, make } from "./dom.js";

/** @import { Scope } from "../keys.js" */

const CAPS = new Map([
  ["ArrowUp", "↑"],
  ["ArrowDown", "↓"],
  ["ArrowLeft", "←"],
  ["ArrowRight", "→"],
  ["Escape", "Esc"],
  ["S", "Shift+S"],
  ["N", "Shift+N"],
  ["L", "Shift+L"],
]);

/** @param {Scope[]} scopes */
export function mountHelp(scopes) {
  for (const { title, bindings } of scopes) {
    const entries = bindings.flatMap(([help, keys]) => [
      make("dt", "", ...Object.keys(keys).map((key) => make("kbd", "", CAPS.get(key) ?? key))),
      make("dd", "", help),
    ]);
    byId("help").append(make("h2", "", title), make("dl", "", ...entries));
  }
}
