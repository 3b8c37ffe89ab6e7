// The bar above the timeline: which window is shown, and the way back to the present.

import { formatAge, formatWindow } from "../../base/formatting.js";
import { showsLanes } from "../../state/store.js";
import { byId, setChoice, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */

/** In a lower window the timeline starts with its first series only: without lanes, and with them. */
const MIN_HEIGHT = [800, 920];
/** In a narrower one, the rankings are one above the other. */
const MIN_WIDTH = 960;

/** For a window that does not slide: its name, and a note. @param {State} state @returns {[string, string]} */
function fixedWindowText({ frozenAt, query, status, connection }) {
  if (frozenAt !== null) {
    const goesOn = connection.kind === "open" && status?.sampling;
    return [
      "Frozen",
      `The graph and the lists hold still${goesOn ? " while sampling goes on" : ""}.`,
    ];
  }
  if (query.call) return ["One call", ""];
  return query.range
    ? ["Looking back", "The lists of threads and tasks are still of now."]
    : ["", ""];
}

/** @param {Store} store @param {Actions} actions */
export function mountWindowPicker(store, actions) {
  const window = byId("window", HTMLSelectElement);
  const span = byId("span", HTMLSelectElement);
  const freeze = byId("freeze", HTMLButtonElement);
  const toggle = byId("timeline-toggle");
  toggle.onclick = () => actions.setTimelineOpen(toggle.ariaExpanded !== "true");
  freeze.onclick = actions.toggleFreeze;
  window.onchange = () =>
    actions.setQuery({ last: Number(window.value) || null, range: null, call: null });
  span.onchange = () => {
    const { recording } = store.state;
    if (span.value !== "window") actions.setSpan(Number(span.value));
    else if (recording) actions.setSpan({ from: recording.from, to: recording.to });
  };

  store.subscribe((state) => {
    const { query, recording, source, timelineOpen } = state;
    const [fixedLabel, note] = fixedWindowText(state);
    const hasRoom = innerWidth >= MIN_WIDTH && innerHeight >= MIN_HEIGHT[showsLanes(state) ? 1 : 0];
    toggle.ariaExpanded = String(timelineOpen ?? hasRoom);
    window.hidden = freeze.hidden = span.hidden = !source.isLive;

    setChoice(
      window,
      fixedLabel ? "held" : String(query.last ?? ""),
      fixedLabel || `Last ${formatAge(query.last ?? 0)}`,
    );
    if (typeof state.span === "number")
      setChoice(span, String(state.span), `Show ${formatAge(state.span)}`);
    else setChoice(span, "zoomed", "Zoomed in");
    byId("window-bar").classList.toggle("held", fixedLabel !== "");
    setText(byId("bounds"), recording ? formatWindow(recording.from, recording.to) : "");
    setText(byId("hold-note"), note);
    freeze.disabled = !recording && !fixedLabel;
    freeze.className = fixedLabel ? "icon-start primary" : "icon-freeze";
    freeze.title = fixedLabel ? "Return to the present (r)" : "Hold the view still (f)";
    setText(freeze, fixedLabel ? "Go live" : "Freeze");
  });
}
