// What is shown, and how: the mode, the shape, the switches and the search.

import { formatShare } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { canHideIdle, viewOf } from "../../state/displayed-profile.js";
import { findMatches } from "../../state/search-matches.js";
import { byId, make, radioGroup, setValue } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Mode } from "../../model/api-types.js" */
/** @import { State, Store } from "../../state/store.js" */

/** A narrow field drops the second part. @param {State} state @returns {[string, string]} */
function matchSummary(state) {
  const matches = findMatches(viewOf(state), state.search);
  if (!matches) return ["", ""];
  return matches.best ? [formatShare(matches.share), " matched"] : ["no match", ""];
}

/**
 * Returns the way to set it.
 * @param {string} id @param {() => void} toggle @returns {(isOn: boolean, applies: boolean) => void}
 */
function checkbox(id, toggle) {
  const input = byId(id, HTMLInputElement);
  input.onchange = toggle;
  return (isOn, applies) => {
    input.checked = isOn;
    if (input.parentElement) input.parentElement.hidden = !applies;
  };
}

/** @param {Store} store @param {Actions} actions */
export function mountToolbar(store, actions) {
  const setMode = radioGroup("mode", (mode) =>
    actions.setQuery({ mode: /** @type {Mode} */ (mode) }),
  );
  const setShape = radioGroup("shape", (shape) =>
    actions.setShape(/** @type {State["shape"]} */ (shape)),
  );
  const setOwn = checkbox("own", actions.toggleOwn);
  const setLines = checkbox("lines", actions.toggleLines);
  const setNest = checkbox("nest", actions.toggleNest);
  const setIdle = checkbox("hide-idle", actions.toggleIdle);
  const search = byId("search", HTMLInputElement);
  search.oninput = () => actions.search(search.value);

  const showMatched = memo((/** @type {string} */ share, /** @type {string} */ word) =>
    byId("matched").replaceChildren(...(share ? [share, make("span", "", word)] : [])),
  );

  store.subscribe((state) => {
    const { mode, nest } = state.query;
    setMode(mode, state.source.modes);
    setShape(state.shape);
    setOwn(state.ownOnly, true);
    setLines(state.lines, !state.baseline); // lines move between two versions
    setNest(nest, mode === "tasks");
    setIdle(state.hidesIdle, canHideIdle(state));
    setValue(search, state.search);
    showMatched(...matchSummary(state));
  });
}
