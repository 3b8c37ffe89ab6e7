// What the graph shows: the mode, the grouping, the window and the search.

import { formatShare } from "../format.js";
import { memo } from "../state/memo.js";
import { findMatches } from "../state/search.js";
import { byId, make, radioGroup, setValue } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { Mode } from "../client/wire.js" */
/** @import { State, Store } from "../state/store.js" */

/** A narrow field drops the second part. @param {State} state @returns {[string, string]} */
function matchSummary({ profile, search }) {
  const matches = findMatches(profile, search);
  if (!matches || !profile) return ["", ""];
  if (!matches.best) return ["no match", ""];
  return [formatShare(matches.weight / profile.tree.root.total), " matched"];
}

/** @param {Store} store @param {Actions} actions */
export function mountToolbar(store, actions) {
  const setMode = radioGroup("mode", (mode) =>
    actions.setQuery({ mode: /** @type {Mode} */ (mode) }),
  );
  const setGrouping = radioGroup("grouping", (by) => actions.setQuery({ lines: by === "line" }));
  const span = byId("window", HTMLSelectElement);
  const search = byId("search", HTMLInputElement);
  span.onchange = () => actions.setQuery({ last: span.value ? Number(span.value) : null });
  search.oninput = () => actions.search(search.value);

  const showMatched = memo((/** @type {string} */ share, /** @type {string} */ word) =>
    byId("matched").replaceChildren(...(share ? [share, make("span", "", word)] : [])),
  );

  store.subscribe((state) => {
    const { mode, lines, last } = state.query;
    setMode(mode);
    setGrouping(lines ? "line" : "function");
    // Setting it again would move the highlight in an open list.
    if (span.value !== String(last ?? "")) span.value = String(last ?? "");
    setValue(search, state.search);
    showMatched(...matchSummary(state));
  });
}
