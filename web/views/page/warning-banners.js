// The strips across the top: why the page is not moving, or why it may mislead.

import { refusalOf } from "../../actions/open-saved-file.js";
import { formatShare } from "../../base/formatting.js";
import { viewOf } from "../../state/displayed-profile.js";
import { byId, makeNotice } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Connection, State, Store } from "../../state/store.js" */
/** @import { Notice } from "../../widgets/dom-helpers.js" */

/** Of the CPU time, from this much on. */
const MUCH_UNSAMPLED = { share: 0.2, weight: 500e3 };

/** @param {Connection} connection @returns {Notice | null} */
export function connectionNotice({ kind, reason }) {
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
function stoppedNotice({ source, status, recording, connection }, actions) {
  if (
    !source.isLive ||
    connection.kind !== "open" ||
    status?.sampling ||
    !recording?.tree.root.total
  )
    return null;
  return {
    title: "Sampling is stopped",
    text: "This is what was recorded before. The threads and tasks are still current.",
    action: ["Start sampling", actions.toggleSampling],
  };
}

/** @param {State} state @returns {Notice | null} */
function unsampledNotice(state) {
  const profile = viewOf(state)?.profile;
  if (profile?.query.mode !== "cpu" || !state.status) return null;
  const { root } = profile.tree;
  const weight =
    root.children.find(({ frame }) => frame.kind === "marker" && frame.name === "[unsampled]")
      ?.total ?? 0;
  if (weight < MUCH_UNSAMPLED.weight || weight < MUCH_UNSAMPLED.share * root.total) return null;
  const { capture, native } = state.status;
  const tries = [
    !native && "Threads that run no Python need native frames.",
    capture === "read"
      ? "Stacks that change fast need --capture timer or perf."
      : capture !== "perf" && "Work that wakes at fixed times needs --capture perf.",
    "Very short threads need a higher --hz.",
  ];
  const title = `${formatShare(weight / root.total)} of the CPU time is [unsampled]`;
  return { title, text: tries.filter(Boolean).join(" ") };
}

/** For an exported page whose profile cannot be read. @param {unknown} error */
export function showRefusal(error) {
  makeNotice(byId("banner-error"))({
    title: refusalOf("The profile in this page", error),
    text: "",
  });
  document.body.classList.add("refused");
}

/** @param {Store} store @param {Actions} actions */
export function mountBanners(store, actions) {
  const showConnection = makeNotice(byId("banner-connection"));
  const showError = makeNotice(byId("banner-error"));
  const showStopped = makeNotice(byId("banner-stopped"));
  const showCapture = makeNotice(byId("banner-capture"));
  const showUnsampled = makeNotice(byId("banner-unsampled"));
  const showNative = makeNotice(byId("banner-native"));

  store.subscribe((state) => {
    const { connection, recording, error, status } = state;
    const [fallback, missing] = [status?.capture_note, status?.native_note];
    showConnection(recording && connectionNotice(connection)); // with no profile, it takes the graph's place
    showError(error ? { title: error, text: "", action: ["Dismiss", actions.dismissError] } : null);
    showCapture(fallback ? { title: "Sampling is less exact here", text: fallback } : null);
    showUnsampled(unsampledNotice(state));
    showNative(missing ? { title: "Native frames are missing", text: missing } : null);
    showStopped(stoppedNotice(state, actions));
  });
}
