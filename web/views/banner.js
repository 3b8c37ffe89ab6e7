// The strips above the graph: why it is not moving, or why it may mislead.

import { formatClock } from "../format.js";
import { byId, makeNotice } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { Link, State, Store } from "../state/store.js" */
/** @import { Notice } from "./dom.js" */

/** @param {Link} link @returns {Notice | null} */
export function linkNotice({ kind, reason }) {
  switch (kind) {
    case "lost":
      return {
        title: "The service cannot be reached",
        text: "Check that it is running, and your tunnel if you use one. This page keeps trying.",
      };
    case "silent":
      return {
        title: "The service is not answering",
        text: "It may be suspended, or the network may have stalled. This page keeps trying.",
      };
    case "blocked":
      return {
        title: "The live stream will not open",
        text:
          "The service answers, but not over WebSocket. Close other liveflame tabs, or check " +
          "that your proxy passes WebSockets. This page keeps trying.",
      };
    case "refused":
      return { title: "The service refused this browser", text: reason ?? "" };
    default:
      return null;
  }
}

/** @param {State} state @param {Actions} actions @returns {Notice | null} */
function holdNotice({ frozenAt, status, profile, link, hasTasks }, actions) {
  const lists = hasTasks ? "threads and tasks" : "threads";
  if (frozenAt !== null) {
    const goesOn = link.kind === "open" && status?.sampling;
    return {
      title: `Frozen at ${formatClock(frozenAt)}`,
      text: `The graph and the ${hasTasks ? "lists" : "threads"} hold still${goesOn ? " while sampling goes on" : ""}.`,
      action: ["Go live", actions.toggleFreeze],
    };
  }
  if (link.kind !== "open" || status?.sampling || !profile?.tree.root.total) return null;
  return {
    title: "Sampling is stopped",
    text: `This is what was recorded before. The ${lists} are still current.`,
    action: ["Start sampling", actions.toggleSampling],
  };
}

/** @param {Store} store @param {Actions} actions */
export function mountBanner(store, actions) {
  const showLink = makeNotice(byId("banner-link"));
  const showError = makeNotice(byId("banner-error"));
  const showCapture = makeNotice(byId("banner-capture"));
  const showNative = makeNotice(byId("banner-native"));
  const showHold = makeNotice(byId("banner-hold"));

  store.subscribe((state) => {
    const { link, profile, error, status } = state;
    const note = status?.capture_note;
    showLink(profile && linkNotice(link)); // with no profile, it takes the graph's place
    showError(error ? { title: error, text: "", action: ["Dismiss", actions.dismissError] } : null);
    showCapture(note ? { title: "Sampling is less exact here", text: note } : null);
    const missing = status?.native_note;
    showNative(missing ? { title: "Native frames are missing", text: missing } : null);
    showHold(holdNotice(state, actions));
  });
}
