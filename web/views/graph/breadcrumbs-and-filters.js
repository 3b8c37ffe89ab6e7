// The lines above the graph: how the profile is narrowed, the way back, and what it adds up to.

import { formatWeight, printable } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { isPython } from "../../model/frame.js";
import { isLevel } from "../../model/modes.js";
import { operationOf, traceIdIn } from "../../model/query.js";
import { stateLabel } from "../../model/thread.js";
import { graphOf, shortLocationOf, displayedOf } from "../../state/displayed-profile.js";
import { zoomedNode } from "../../state/zoom-path.js";
import {
  byId,
  make,
  makeRows,
  setLongText,
  setText,
  setTitledText,
} from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */
/** @import { ZoomStep } from "../../state/zoom-path.js" */
/** @typedef {[label: string, lift: () => void]} Chip */

const MAX_CRUMBS = 2;

/** @param {State} state @param {Actions} actions @returns {Chip[]} */
function chipsOf(state, actions) {
  const { query, lineFilter, focus } = state;
  const { pid, thread, state: threadState, label, call } = query;
  const operation = operationOf(query);

  /** @type {[string | false | null, () => void][]} */
  const chips = [
    [pid !== null && `Worker ${pid}`, () => actions.filter({ pid: null })],
    [thread && `Thread ${thread.name}`, () => actions.filter({ thread: null })],
    [threadState && `Only ${stateLabel(threadState)}`, () => actions.filter({ state: null })],
    [
      label && (operation === null ? `Label ${label}` : `Operation ${operation}`),
      () => actions.filter({ label: null, call: null }),
    ],
    [
      call && (traceIdIn(call.id) ? `Trace ${call.id}` : "One call"),
      () => actions.filter({ call: null }),
    ],
    [
      lineFilter && `Through ${shortLocationOf(state, lineFilter)}`,
      () => actions.filterByLine(null),
    ],
    [
      focus && `Callers and callees of ${focus.identity.slice(focus.identity.indexOf(":") + 1)}`,
      () => actions.focusOn(null),
    ],
  ];
  return chips.flatMap(([text, lift]) =>
    text ? [/** @type {Chip} */ ([printable(text), lift])] : [],
  );
}

/** What the weights mean, where that is not plain, and what is left out. @param {State} state */
function noteOf(state) {
  const profile = displayedOf(state)?.profile;
  const isTasks = profile?.mode.source === "tasks";
  const { hidden } = profile ?? {};
  const isPartOfHeap =
    isLevel(profile?.mode) &&
    state.source.isLive &&
    (profile?.query.range?.from ?? profile?.query.last);
  const notes = [
    isPartOfHeap && "Allocated in this window, and not freed since.",
    profile?.mode.name === "contention" && "Each wait is under the stack that held the lock.",
    hidden &&
      `Hidden: ${formatWeight(hidden.weight, profile?.mode.unit)} of idle ${isTasks ? "tasks" : "threads"}, most in ${hidden.name}.`,
    state.hidesStartUp &&
      profile?.startUp &&
      `Hidden: ${formatWeight(profile.startUp, profile.mode.unit)} of start-up.`,
    isTasks && !profile.query.call && "Every task's time adds up, waits included.",
  ];
  return notes.filter(Boolean).join(" ");
}

/** @param {Store} store @param {Actions} actions */
export function mountBreadcrumbsAndFilters(store, actions) {
  const crumbs = byId("crumbs");
  const [source, callers] = [byId("zoom-source"), byId("zoom-callers")];

  /** A button that is about to go hands its focus on. */
  const refocus = () => byId(store.state.shape === "table" ? "functions" : "graph").focus();

  const showChips = makeRows(byId("chips"), () => {
    const label = make("span", "");
    return { label, element: make("button", "chip", label) };
  });

  /** @param {string} label @param {number} depth */
  function crumb(label, depth) {
    const button = make("button", "crumb", label);
    button.onclick = () => {
      actions.zoomOutTo(depth);
      refocus();
    };
    return button;
  }

  const showZoom = memo((/** @type {readonly ZoomStep[] | null} */ zoom) => {
    if (!zoom?.length) {
      crumbs.replaceChildren();
      return;
    }
    const first = Math.max(0, zoom.length - MAX_CRUMBS);
    crumbs.replaceChildren(
      crumb("Reset zoom", 0),
      ...(first > 0 ? [make("span", "muted", "…")] : []),
      ...zoom.slice(first).map(({ name }, index) => crumb(name, first + index + 1)),
    );
  });

  store.subscribe((state) => {
    const { zoom, shape, focus } = state;
    const filters = chipsOf(state, actions);
    showChips(filters, ({ element, label }, [text, lift]) => {
      setLongText(label, text);
      element.title = `${text}: click to lift`;
      element.onclick = () => {
        lift();
        refocus();
      };
    });
    const isZoomed = shape !== "table" && !focus && zoom.length > 0;
    showZoom(isZoomed ? zoom : null);
    const frame = isZoomed || focus ? zoomedNode(graphOf(state), zoom)?.frame : undefined;
    source.hidden = !frame || !isPython(frame);
    callers.hidden = !frame || focus !== null;
    source.onclick = () => frame && actions.showSource(frame);
    callers.onclick = () => actions.focusOn(frame ?? null);
    byId("chips").hidden = filters.length === 0;
    byId("zoom").hidden = !isZoomed && !frame;

    const profile = displayedOf(state)?.profile;
    const total = profile?.tree.root.total;
    setText(
      byId("total"),
      total ? `${formatWeight(total, profile.mode.unit)} of ${profile.mode.noun}` : "",
    );
    setTitledText(byId("weights-note"), noteOf(state));
  });
}
