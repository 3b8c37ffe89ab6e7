// Light or dark: as the system has it, unless the user has chosen the other.

import { byId } from "../../widgets/dom-helpers.js";

const KEY = "liveflame.theme";

/** Storage may be switched off. @param {(storage: Storage) => string | null | void} use */
function withStorage(use) {
  try {
    return use(localStorage) ?? null;
  } catch {
    return null;
  }
}

/** @param {() => void} redraw */
export function mountTheme(redraw) {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const system = () => (dark.matches ? "dark" : "light");
  const { dataset } = document.documentElement;
  let chosen = withStorage((storage) => storage.getItem(KEY));

  function apply() {
    dataset.theme = chosen === "dark" || chosen === "light" ? chosen : system();
    redraw();
  }

  byId("theme").onclick = () => {
    const theme = dataset.theme === "dark" ? "light" : "dark";
    chosen = theme === system() ? null : theme;
    withStorage((storage) => (chosen ? storage.setItem(KEY, chosen) : storage.removeItem(KEY)));
    apply();
  };
  dark.onchange = apply;
  apply();
}
