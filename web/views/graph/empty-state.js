// What stands in for the graph when there is nothing to draw: the cause, and the way on.

import { MODES } from "../../model/modes.js";
import { NO_FILTERS } from "../../model/query.js";
import { stateLabel } from "../../model/thread.js";
import { graphOf } from "../../state/displayed-profile.js";
import { functionsOf } from "../../state/function-and-line-weights.js";
import { zoomedNode } from "../../state/zoom-path.js";
import { byId, makeNotice } from "../../widgets/dom-helpers.js";
import { connectionNotice } from "../page/warning-banners.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */
/** @import { Notice } from "../../widgets/dom-helpers.js" */

/** @param {State} now @param {Actions} actions @returns {Notice | null} */
function emptyNotice(now, actions) {
  const { zoom, status, connection, tasks, source, recordingError, focus, lineFilter, shape } = now;
  const graph = graphOf(now);
  if (recordingError) {
    return {
      title: "Could not load that view",
      text: recordingError,
      action: ["Go live", actions.goLive],
    };
  }
  if (!graph || !status) {
    return (
      connectionNotice(connection) ?? {
        title: "Connecting",
        text: "Waiting for the first profile.",
      }
    );
  }
  const { profile, tree } = graph.view;
  const { mode, last, range, pid, thread, state, label, call } = profile.query;
  const title = `No ${MODES[mode]} in this ${call ? "call" : source.isLive ? "window" : "profile"}`;
  if (tree.root.total > 0) {
    if (shape === "table") {
      if (functionsOf(graph.view, now.sort, now.search).length > 0) return null;
      return {
        title: "No function matches",
        text: "",
        action: ["Clear the search", () => actions.search("")],
      };
    }
    if (zoomedNode(graph, zoom)) return null;
    if (focus)
      return {
        title,
        text: "That function has none.",
        action: ["Show everything", () => actions.focusOn(null)],
      };
    return {
      title,
      text: `You are zoomed in on ${zoom.at(-1)?.name}, which has none.`,
      action: ["Show everything", () => actions.zoomOutTo(0)],
    };
  }
  if (lineFilter) {
    return {
      title,
      text: "The graph shows only what passes one line.",
      action: ["Show all lines", () => actions.filterByLine(null)],
    };
  }
  if (state) {
    const whose = thread ? ` of ${thread.name}` : "";
    return {
      title,
      text: `The graph shows only the state "${stateLabel(state)}"${whose}.`,
      action: ["Show all states", () => actions.setQuery({ state: null })],
    };
  }
  if (profile.hidden) {
    return {
      title: `Every ${mode === "tasks" ? "task" : "thread"} is idle`,
      text: `All the ${MODES[mode]} here is spent waiting for work, or has not moved for a while.`,
      action: ["Show idle time", actions.toggleIdle],
    };
  }
  if (call) {
    const other = mode === "wall" ? "tasks" : "wall";
    return {
      title,
      text: "Its time is in another mode.",
      action: [`Show ${MODES[other]}`, () => actions.setQuery({ mode: other })],
    };
  }
  if (label || pid) {
    return {
      title,
      text: "Nothing passes the filters.",
      action: ["Lift them", () => actions.filter(NO_FILTERS)],
    };
  }
  if (!source.isLive) return { title, text: "Another mode may have some." };
  if (range) {
    return {
      title,
      text: "Nothing was recorded then, or it has since been dropped.",
      action: ["Return to the present", actions.goLive],
    };
  }
  if (!status.sampling && status.samples > 0 && last !== null) {
    return {
      title,
      text: "Sampling is stopped, but earlier data is kept.",
      action: ["Show all that is kept", () => actions.setQuery({ last: null })],
    };
  }
  if (!status.sampling) {
    return {
      title: status.samples > 0 ? title : "Nothing recorded yet",
      text: "Sampling is stopped. Start it here, or with a POST to /api/v1/start.",
      action: ["Start sampling", actions.toggleSampling],
    };
  }
  if (mode === "tasks" && (thread || tasks.total === 0)) {
    return {
      title,
      text:
        status.tasks_note ?? `${thread?.name ?? "The service"} has no asyncio task or greenlet.`,
      action: ["Show wall time", () => actions.setQuery({ mode: "wall" })],
    };
  }
  if (mode === "wall" || mode === "tasks") {
    return { title, text: "Sampling is on. Waiting for the first samples." };
  }
  if (mode === "gil") {
    return {
      title,
      text: `${thread?.name ?? "The service"} is idle, or runs without the GIL.`,
      action: ["Show wall time", () => actions.setQuery({ mode: "wall" })],
    };
  }
  return {
    title,
    text: `${thread?.name ?? "The service"} looks idle. Send it some work, or see where it waits.`,
    action: ["Show wall time", () => actions.setQuery({ mode: "wall" })],
  };
}

/** @param {Store} store @param {Actions} actions */
export function mountEmptyState(store, actions) {
  const show = makeNotice(byId("empty"));
  store.subscribe((state) => show(emptyNotice(state, actions)));
}
