// What stands in for the graph when there is nothing to draw: the cause, and the way on.

import { zoomedNode } from "../state/zoom.js";
import { MODES, stateLabel } from "../words.js";
import { linkNotice } from "./banner.js";
import { byId, makeNotice } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { State, Store } from "../state/store.js" */
/** @import { Notice } from "./dom.js" */

/** @param {State} state @param {Actions} actions @returns {Notice | null} */
function emptyNotice({ profile, zoom, status, link, frozenAt, tasks }, actions) {
  if (!profile || !status) {
    return linkNotice(link) ?? { title: "Connecting", text: "Waiting for the first profile." };
  }
  if (zoomedNode(profile, zoom)) return null;
  const { mode, last, thread, state } = profile.query;
  const title = `No ${MODES[mode]} in this window`;
  if (zoom && profile.tree.root.total > 0) {
    return {
      title,
      text: `You are zoomed in on ${zoom.path[zoom.path.length - 1].name}, which has none.`,
      action: ["Show everything", () => actions.zoomOutTo(0)],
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
      title: "Every task is parked",
      text: "All the task time in this window is that of tasks which have not moved for a while.",
      action: ["Show parked tasks", actions.toggleParked],
    };
  }
  if (frozenAt !== null) {
    return { title, text: "Nothing was recorded then, or it has since been dropped." };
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
export function mountEmpty(store, actions) {
  const show = makeNotice(byId("empty"));
  store.subscribe((state) => show(emptyNotice(state, actions)));
}
