// From a finding or a frame to its details: its source, its stack, or its own profile.

import { blamedFrame } from "../analysis/blamed-frame.js";
import { isPython, lineInText } from "../model/frame.js";
import { NO_FILTERS, operationLabel } from "../model/query.js";
import { keyOf, threadIdentity } from "../model/thread.js";
import { displayedOf } from "../state/displayed-profile.js";
import { heaviestLineOf } from "../state/function-and-line-weights.js";
import { NO_DETAILS } from "../state/store.js";
import { runRequest } from "./run-request.js";

/** @import { Finding } from "../analysis/finding-groups.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { OperationCall, Query, TimeRange } from "../model/query.js" */
/** @import { Work } from "../state/heaviest-work-rows.js" */
/** @import { SourceLine, Store } from "../state/store.js" */
/** @import { QueryActions } from "./mode-window-filters.js" */

const TIME_MODES = ["cpu", "wall", "tasks"];

/** @param {Frame | undefined} frame @returns {SourceLine | null} */
function sourceLineAt(frame) {
  return frame && isPython(frame) ? { path: frame.path, line: frame.line } : null;
}

/** @param {Store} store @param {QueryActions} queries */
export function detailActions(store, queries) {
  /** @param {Frame[]} stack @param {Finding} [finding] @param {Frame} [frame] */
  function showStack(stack, finding, frame = blamedFrame(stack)) {
    const openFinding = finding ? keyOf(finding) : null;
    store.update({ evidence: { stack, finding }, openFinding });
    moveToFrame(frame);
  }

  /** Keeps the evidence. @param {Frame | undefined} frame */
  async function moveToFrame(frame) {
    const sourceLine = sourceLineAt(frame);
    store.update({ sourceLine });
    if (!frame || sourceLine?.line !== 0) return;
    const file = await store.state.source.text(frame.path).catch(() => null);
    if (store.state.sourceLine === sourceLine)
      store.update({ sourceLine: { ...sourceLine, line: lineInText(frame, file?.text) } });
  }

  /** @param {Frame} frame */
  function showLine(frame) {
    store.update(NO_DETAILS);
    moveToFrame(frame);
  }

  /** Replaces every filter but the worker. @param {Partial<Query>} change */
  function showOnly(change) {
    store.update({ focus: null, lineFilter: null });
    queries.filter({ ...NO_FILTERS, pid: store.state.query.pid, ...change });
  }

  /**
   * Shows elapsed time. That is task time for what runs in a task, and else wall time.
   * Returns whether it did: the user may have moved on meanwhile.
   * @param {Partial<Query>} change
   */
  async function showElapsed(change) {
    const { source, query, hasTasks } = store.state;
    /** @param {string} mode */
    const timeIn = async (mode) =>
      (await source.profile({ ...query, ...change, mode, nest: false })).tree.root.total;
    let isTask = false;
    const isKnown = await runRequest(store, "load that profile", async () => {
      isTask = hasTasks && (await timeIn("tasks")) > 0.9 * (await timeIn("wall"));
    });
    if (!isKnown || store.state.query !== query) return false;
    showOnly({ ...change, mode: isTask ? "tasks" : "wall" });
    return true;
  }

  /** Compares an operation with how it was before. @param {Finding} finding @param {TimeRange} earlier */
  async function showSlowdown({ operation: name = "", start, seconds }, earlier) {
    const recent = { from: start, to: Math.floor(start + seconds) + 1 };
    const { pid } = store.state.query;
    if (!(await showElapsed({ ...NO_FILTERS, pid, label: operationLabel(name), range: recent })))
      return;
    const { source, query } = store.state;
    const baseline = { source, query: { ...query, range: earlier } };
    store.update({
      ...NO_DETAILS,
      baseline,
      before: null,
      per: "operation",
      chosenPane: "operations",
    });
  }

  return {
    showStack,
    showLine,
    moveToFrame,
    closeSource: () => store.update(NO_DETAILS),

    /** Of a frame of the graph or the table, which may stand for a whole function. @param {Frame} frame */
    showSource(frame) {
      const displayed = displayedOf(store.state);
      if (!displayed || !isPython(frame)) return;
      const { lines, profile } = displayed;
      const line = lines && frame.line > 0 ? frame.line : heaviestLineOf(profile, frame);
      showLine({ ...frame, line });
    },

    /** @param {Frame} frame @param {Frame[]} stack which it is a part of */
    showFrame: (frame, stack) => showStack(stack, undefined, frame),

    /** @param {number} line */
    moveToLine: (line) =>
      store.update({ sourceLine: store.state.sourceLine && { ...store.state.sourceLine, line } }),

    /** A call's wall time has its tasks' waits too. @param {OperationCall} call */
    showCall(call) {
      store.update({ ...NO_DETAILS, chosenPane: "operations" });
      showOnly({ mode: "wall", label: operationLabel(call.name), call });
    },

    /** @param {string} id of an OpenTelemetry trace */
    showTrace(id) {
      store.update({ search: "" });
      showOnly({ mode: "wall", call: { id, name: "", isOngoing: false } });
    },

    /** The nearest thing to its source: its own graph, its line, or its callers. @param {Work} work */
    showWork({ kind, name, frame }) {
      if (kind === "operation") {
        store.update({ ...NO_DETAILS, chosenPane: "operations" });
        queries.filter({ label: operationLabel(frame.wire.function), call: null });
      } else if (kind === "package") store.update({ search: name, shape: "table", focus: null });
      else store.update({ focus: { identity: frame.identity, firstLine: 0 }, shape: "graph" });
    },

    /** Rewinds to a finding, and to its thread if it has but one. @param {Finding} finding */
    showMoment({ pid, thread: id, start, seconds, cycle, mode = "wall" }) {
      const name = store.state.threads.find((row) => row.pid === pid && row.id === id)?.name ?? "";
      const thread = id && cycle.length === 0 ? threadIdentity({ pid, id, name }) : null;
      showOnly({ thread, mode, range: { from: start, to: start + Math.max(seconds, 0.001) } });
    },

    /** Keeps only the stacks that pass a line, or all again. @param {SourceLine | null} lineFilter */
    filterByLine: (lineFilter) => store.update({ lineFilter, zoom: [] }),

    /** Filters by the line at which some tasks wait. @param {Frame[]} stack */
    filterByWait(stack) {
      queries.setQuery({ mode: "tasks" });
      store.update({ lineFilter: sourceLineAt(blamedFrame(stack)), zoom: [] });
    },

    /** Opens its source and stack, with the graph in the mode that weighs it. @param {Finding} finding */
    showFinding(finding) {
      const { baseline, mode, stack } = finding;
      if (baseline && store.state.source.isLive) {
        showSlowdown(finding, baseline);
        return;
      }
      // The heap of a dead worker counts only under its own filter.
      if (finding.kind === "worker_died") queries.showProcess(finding.pid);
      // CPU time is worth keeping in sight beside a wait, but memory and contention are not.
      const keepsMode = mode === "wall" && TIME_MODES.includes(store.state.query.mode);
      if (mode && !keepsMode) queries.setQuery({ mode });
      showStack(stack, finding);
    },
  };
}
