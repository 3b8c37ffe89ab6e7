// Light or dark: as the system has it, unless the user has chosen the other.

import { tryStorage } from "../../base/browser-storage.js";
import { byId } from "../../widgets/dom-helpers.js";

const KEY = "liveflame.theme";

/** @param {() => void} redraw */
export function mountTheme(redraw) {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const system = () => (dark.matches ? "dark" : "light");
  const { dataset } = document.documentElement;
  let chosen = tryStorage(() => localStorage.getItem(KEY));

  function apply() {
    dataset.theme = chosen === "dark" || chosen === "light" ? chosen : system();
    redraw();
  }

  byId("theme").onclick = () => {
    const theme = dataset.theme === "dark" ? "light" : "dark";
    chosen = theme === system() ? null : theme;
    tryStorage(() => localStorage.setItem(KEY, chosen ?? ""));
    apply();
  };
  dark.onchange = apply;
  apply();
}
