// From a finding or a frame to its details: its source, its stack, or its own profile.

import { blamedFrame } from "../analysis/blamed-frame.js";
import { isPython } from "../model/frame.js";
import { NO_FILTERS, operationLabel } from "../model/query.js";
import { threadIdentity } from "../model/thread.js";
import { viewOf } from "../state/displayed-profile.js";
import { heaviestLineOf } from "../state/function-and-line-weights.js";
import { NO_DETAILS } from "../state/store.js";
import { runRequest } from "./run-request.js";

/** @import { Finding } from "../analysis/finding-groups.js" */
/** @import { Slowdown } from "../analysis/slower-operations.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { OperationCall, Query } from "../model/query.js" */
/** @import { Evidence } from "../state/finding-rows.js" */
/** @import { SourceLine, Store } from "../state/store.js" */
/** @import { QueryActions } from "./mode-window-filters.js" */

/** @param {Frame | undefined} frame @returns {SourceLine | null} */
function sourceLineAt(frame) {
  return frame && isPython(frame) ? { path: frame.path, line: frame.line } : null;
}

/** @param {Store} store @param {QueryActions} queries */
export function detailActions(store, queries) {
  /** @param {Frame[]} stack @param {Finding} [finding] @param {Frame} [frame] */
  function showStack(stack, finding, frame = blamedFrame(stack)) {
    store.update({ sourceLine: sourceLineAt(frame), evidence: { stack, finding } });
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

  /** @param {Slowdown} slowdown */
  async function showSlowdown({ name, earlier, recent }) {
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
    closeSource: () => store.update(NO_DETAILS),

    /** @param {Frame} frame */
    showLine: (frame) => store.update({ sourceLine: sourceLineAt(frame), evidence: null }),

    /** Of a frame of the graph or the table, which may stand for a whole function. @param {Frame} frame */
    showSource(frame) {
      const view = viewOf(store.state);
      if (!view || !isPython(frame)) return;
      const line = view.lines ? frame.line : heaviestLineOf(view.profile, frame);
      store.update({ sourceLine: { path: frame.path, line }, evidence: null });
    },

    /** @param {Frame} frame @param {Frame[]} stack which it is a part of */
    showFrame: (frame, stack) => showStack(stack, undefined, frame),

    /** Keeps the evidence. @param {Frame} frame */
    moveToFrame: (frame) => store.update({ sourceLine: sourceLineAt(frame) }),

    /** @param {number} line */
    moveToLine: (line) =>
      store.update({ sourceLine: store.state.sourceLine && { ...store.state.sourceLine, line } }),

    /** A call's wall time has its tasks' waits too. @param {OperationCall} call */
    showCall(call) {
      store.update({ ...NO_DETAILS, chosenPane: "operations" });
      showOnly({ mode: "wall", label: operationLabel(call.name), call });
    },

    /** Rewinds to a finding, and to its thread if it has but one. @param {Finding} finding */
    showMoment({ pid, thread: id, start, seconds, cycle }) {
      const name = store.state.threads.find((row) => row.pid === pid && row.id === id)?.name ?? "";
      const thread = id && cycle.length === 0 ? threadIdentity({ pid, id, name }) : null;
      showOnly({ thread, mode: "wall", range: { from: start, to: start + seconds } });
    },

    /** Keeps only the stacks that pass a line, or all again. @param {SourceLine | null} lineFilter */
    filterByLine: (lineFilter) => store.update({ lineFilter, zoom: [] }),

    /** Filters by the line at which some tasks wait. @param {Frame[]} stack */
    filterByWait(stack) {
      queries.setQuery({ mode: "tasks" });
      store.update({ lineFilter: sourceLineAt(blamedFrame(stack)), zoom: [] });
    },

    /** @param {Evidence} evidence */
    showEvidence(evidence) {
      if ("finding" in evidence) showStack(evidence.finding.stack, evidence.finding);
      else if ("leak" in evidence) showStack(evidence.leak.stack);
      else if ("slowdown" in evidence) showSlowdown(evidence.slowdown);
      else if ("pid" in evidence) store.update({ chosenPane: "workers", ...NO_DETAILS });
      else {
        queries.setQuery({ mode: evidence.track === "gil_wait" ? "gil" : "cpu" });
        const focus = evidence.track === "gc" ? { identity: ":[gc]", firstLine: 0 } : null;
        store.update({ focus, shape: "graph", timelineOpen: true });
      }
    },
  };
}
