// What stands in for the graph when there is nothing to draw: the cause, and the way on.

import { formatClock } from "../../base/formatting.js";
import { isLevel } from "../../model/modes.js";
import { NO_FILTERS, overlaps } from "../../model/query.js";
import { stateLabel } from "../../model/thread.js";
import { graphOf } from "../../state/displayed-profile.js";
import { functionsOf } from "../../state/function-and-line-weights.js";
import { zoomedNode } from "../../state/zoom-path.js";
import { byId, makeNotice, noticeOf } from "../../widgets/dom-helpers.js";
import { connectionNotice } from "../page/warning-banners.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Query } from "../../model/query.js" */
/** @import { Graph } from "../../state/displayed-profile.js" */
/** @import { State, Store } from "../../state/store.js" */
/** @import { Notice } from "../../widgets/dom-helpers.js" */

/** Why a profile that has weight shows none of it. @param {State} state @param {Graph} graph @param {string} title @param {Actions} actions */
function outOfSightNotice({ shape, sort, search, zoom, focus }, graph, title, actions) {
  if (shape === "table") {
    if (functionsOf(graph.displayed, sort, search).length > 0) return null;
    return noticeOf("No function matches", "", "Clear the search", () => actions.search(""));
  }
  if (zoomedNode(graph, zoom)) return null;
  if (focus)
    return noticeOf(title, "That function has none.", "Show everything", () =>
      actions.focusOn(null),
    );
  const text = `You are zoomed in on ${zoom.at(-1)?.name}, which has none.`;
  return noticeOf(title, text, "Show everything", () => actions.zoomOutTo(0));
}

/** @param {State} state @param {Actions} actions @returns {Notice | null} */
function emptyNotice(state, actions) {
  const { status, connection, tasks, source, recordingError, lineFilter, processes } = state;
  const graph = graphOf(state);
  if (recordingError)
    return noticeOf("Could not load that view", recordingError, "Go live", actions.goLive);
  if (!graph || !status)
    return connectionNotice(connection) ?? noticeOf("Connecting", "Waiting for the first profile.");

  const { profile } = graph.displayed;
  const { query, mode, hidden } = profile;
  const { pid, thread, state: threadState, label, call } = query;
  const title = `No ${mode.noun} in this ${call ? "call" : source.isLive ? "window" : "profile"}`;
  const isOfTasks = mode.source === "tasks";
  const who = thread?.name ?? "The service";
  const worker = processes.find((row) => row.pid === pid);
  /** @param {string} text @param {string} button @param {Partial<Query>} change */
  const offer = (text, button, change) =>
    noticeOf(title, text, button, () => actions.setQuery(change));
  const offerWall = (/** @type {string} */ text) => offer(text, "Show wall time", { mode: "wall" });

  if (graph.displayed.tree.root.total > 0) return outOfSightNotice(state, graph, title, actions);
  if (lineFilter)
    return noticeOf(title, "The graph shows only what passes one line.", "Show all lines", () =>
      actions.filterByLine(null),
    );
  if (threadState) {
    const text = `The graph shows only the state "${stateLabel(threadState)}"${thread ? ` of ${who}` : ""}.`;
    return offer(text, "Show all states", { state: null });
  }
  if (hidden) {
    const text = `All the ${mode.noun} here is spent waiting for work, or has not moved for a while.`;
    return noticeOf(
      `Every ${isOfTasks ? "task" : "thread"} is idle`,
      text,
      "Show idle time",
      actions.toggleIdle,
    );
  }
  if (source.isLive && query.range && query.range.to <= (status.started ?? 0)) {
    const text = `The service started at ${formatClock(status.started ?? 0)}, and has nothing from before.`;
    return noticeOf(title, text, "Return to the present", actions.goLive);
  }
  if (mode.unit === "bytes" && status.heap === false)
    return noticeOf(
      title,
      status.heap_note ?? "Allocations are not sampled. Start with --heap=on.",
    );
  if (call && mode.name === "wall")
    return offer("Its time is in another mode.", "Show task time", { mode: "tasks" });
  if (call) return offerWall("Its time is in another mode.");
  if (
    worker?.ended &&
    source.isLive &&
    !overlaps({ start: worker.started, seconds: worker.ended - worker.started }, profile)
  ) {
    const range = { from: worker.started, to: worker.ended };
    return offer(`That worker ended at ${formatClock(worker.ended)}.`, "Show when it lived", {
      range,
    });
  }
  if (label || pid) return offer("Nothing passes the filters.", "Lift them", NO_FILTERS);
  if (!source.isLive) return noticeOf(title, "Another mode may have some.");
  if (state.query.range)
    return noticeOf(
      title,
      "Nothing was recorded then, or it has since been dropped.",
      "Return to the present",
      actions.goLive,
    );
  if (!status.sampling) {
    const text = "Sampling is stopped. Start it here, or with a POST to /api/v1/start.";
    return noticeOf(
      status.samples > 0 ? title : "Nothing recorded yet",
      text,
      "Start sampling",
      actions.toggleSampling,
    );
  }
  if (isOfTasks && (thread || tasks.total === 0))
    return offerWall(status.tasks_note ?? `${who} has no asyncio task or greenlet.`);
  if (mode.name === "contention") return offerWall("No thread has waited for a lock or the GIL.");
  if (isLevel(mode) && query.last !== null)
    return offer("All that was allocated then has been freed.", "Show the whole heap", {
      last: null,
    });
  if (mode.name === "gil") return offerWall(`${who} is idle, or runs without the GIL.`);
  if (mode.name === "cpu")
    return offerWall(`${who} looks idle. Send it some work, or see where it waits.`);
  return noticeOf(title, "Sampling is on. Waiting for the first samples.");
}

/** @param {Store} store @param {Actions} actions */
export function mountEmptyState(store, actions) {
  const show = makeNotice(byId("empty"));
  store.subscribe((state) => show(emptyNotice(state, actions)));
}
