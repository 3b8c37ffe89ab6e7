// What is shown, and how: the mode, the shape, the switches and the search.

import { formatShare } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { modeNamed } from "../../model/modes.js";
import { traceIdIn } from "../../model/query.js";
import { canHideIdle, displayedOf } from "../../state/displayed-profile.js";
import { findMatches } from "../../state/search-matches.js";
import { listedModes, modeOf } from "../../state/store.js";
import { byId, make, radioGroup, setValue } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */

const SHAPES = [
  { value: "graph", label: "Top down", help: "Callers above their callees" },
  { value: "inverted", label: "Inverted", help: "Self time first, and under it who called (i)" },
  { value: "table", label: "Table", help: "Self and total time of each function (v)" },
];

/** A button has the mode's name, in the capitals of its title: "GIL", "Tasks". @param {State} state */
function modeChoices(state) {
  return listedModes(state).map(({ name, title, description = "" }, index) => ({
    value: name,
    label: (title.toLowerCase() === name ? title : name).replace(/^./, (first) =>
      first.toUpperCase(),
    ),
    help: `${description} (${index + 1})`,
    isDisabled: modeNamed(state.source.modes, name).name !== name,
  }));
}

/** The share that the search finds, and a word that a narrow field drops. @param {State} state @returns {[string, string]} */
function matchSummary(state) {
  const matches = findMatches(displayedOf(state), state.search);
  if (!matches) return ["", ""];
  return matches.best ? [formatShare(matches.share), " matched"] : ["no match", ""];
}

/**
 * Returns the way to check the box, and to hide it where it does not apply.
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
  const showModes = radioGroup("mode", (mode) => actions.setQuery({ mode }));
  const showShapes = radioGroup("shape", actions.setShape);
  const setOwn = checkbox("own", actions.toggleOwn);
  const setLines = checkbox("lines", actions.toggleLines);
  const setNest = checkbox("nest", actions.toggleNest);
  const setIdle = checkbox("hide-idle", actions.toggleIdle);
  const setStartUp = checkbox("hide-start-up", actions.toggleStartUp);
  const setFold = checkbox("fold-trunk", actions.toggleTrunk);
  const setOperations = checkbox("by-operation", actions.toggleOperations);
  const search = byId("search", HTMLInputElement);
  search.oninput = () => {
    const trace = store.state.source.isLive && traceIdIn(search.value);
    if (trace) actions.showTrace(trace);
    else actions.search(search.value);
  };

  const showMatched = memo((/** @type {string} */ share, /** @type {string} */ word) =>
    byId("matched").replaceChildren(...(share ? [share, make("span", "", word)] : [])),
  );

  store.subscribe((state) => {
    const { query } = state;
    const mode = modeOf(state);
    showModes(modeChoices(state), query.mode);
    showShapes(SHAPES, state.shape);
    setOwn(state.ownOnly, true);
    setLines(state.lines, !state.baseline); // lines move between two versions
    setNest(query.nest, mode?.source === "tasks");
    setFold(state.foldsTrunk, state.shape === "graph" && !state.focus);
    setOperations(state.byOperation, state.recording?.tree.hasOperations ?? false);
    setStartUp(state.hidesStartUp, Boolean(displayedOf(state)?.profile.startUp));
    setIdle(state.hidesIdle, canHideIdle(query, mode, state.lineFilter));
    setValue(search, state.search);
    showMatched(...matchSummary(state));
  });
}
