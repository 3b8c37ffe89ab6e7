// Choosing the mode, the window and the filters.

import { isLevel, modeNamed } from "../model/modes.js";
import { DEFAULT_QUERY, fitQuery, overlaps, secondsOf } from "../model/query.js";
import { within } from "../model/timeline-series.js";
import { evidenceOf } from "../state/finding-rows.js";
import { NO_DETAILS, modeOf, pinnedQuery } from "../state/store.js";

/** @import { Query, TimeRange } from "../model/query.js" */
/** @import { ThreadIdentity } from "../model/thread.js" */
/** @import { Store } from "../state/store.js" */
/** @typedef {ReturnType<typeof queryActions>} QueryActions */

const SHORTEST_WINDOW = 1;

/** @param {Store} store */
export function queryActions(store) {
  let lastOfSums = DEFAULT_QUERY.last;

  /** @param {Partial<Query>} change */
  function setQuery(change) {
    const { query: old, source } = store.state;
    const query = fitQuery({ ...old, ...change }, source.modes);
    if (query.mode !== (change.mode ?? old.mode) || (!source.isLive && (query.range || query.call)))
      return;
    const [before, after] = [old, query].map(({ mode }) => modeNamed(source.modes, mode));
    // A task's chain starts at its coroutine, so no path leads across these changes.
    if ((before?.source === "tasks") !== (after?.source === "tasks") || old.nest !== query.nest)
      store.update({ zoom: [], lineFilter: null });
    // The heap opens whole: a window would keep only what was allocated in it.
    if (isLevel(before) !== isLevel(after) && !("last" in change)) {
      if (isLevel(after)) lastOfSums = old.last;
      query.last = isLevel(after) ? null : lastOfSums;
    }
    const owner = evidenceOf(store.state)?.finding?.pid;
    if (query.pid !== old.pid && query.pid !== null && store.state.evidence && owner !== query.pid)
      store.update(NO_DETAILS);
    if (query.range !== old.range || query.pid !== old.pid) store.update({ frozenAt: null });
    store.update({ query, error: null });
  }

  /** @param {Partial<Query>} filters */
  function filter(filters) {
    store.update({ zoom: [] });
    setQuery(filters);
  }

  /** @param {TimeRange} range */
  const rewind = (range) => setQuery({ range, call: null });

  function goLive() {
    setQuery({ range: null, call: null });
    const { span } = store.state;
    if (typeof span !== "number") store.update({ span: Math.ceil(store.state.now - span.from) });
  }

  /** Filters by a process. One that ended before the window began is shown as it lived. @param {number} pid */
  function showProcess(pid) {
    const { processes, recording, source } = store.state;
    const { started = 0, ended } = processes.find((row) => row.pid === pid) ?? {};
    const isMissed =
      ended &&
      recording &&
      source.isLive &&
      !overlaps({ start: started, seconds: ended - started }, recording);
    filter({
      pid,
      thread: null,
      call: null,
      ...(isMissed && { range: { from: started, to: ended } }),
    });
  }

  /** @param {(window: TimeRange) => [from: number, seconds: number]} change */
  function moveWindow(change) {
    const { query, recording, timeline, now } = store.state;
    const window = query.range ?? recording;
    if (!window || !timeline) return;
    const [from, seconds] = change(window);
    if (from >= now - SHORTEST_WINDOW) goLive();
    else rewind(within(from, Math.max(SHORTEST_WINDOW, seconds), { from: timeline.from, to: now }));
  }

  return {
    setQuery,
    filter,
    rewind,
    goLive,
    showProcess,
    toggleNest: () => setQuery({ mode: "tasks", nest: !store.state.query.nest }),

    /** @param {-1 | 1} way by the window's own length */
    shiftWindow: (way) => moveWindow((old) => [old.from + way * secondsOf(old), secondsOf(old)]),

    /** @param {number} factor its end stays */
    scaleWindow: (factor) =>
      moveWindow((old) => [old.to - factor * secondsOf(old), factor * secondsOf(old)]),

    /** Holds what is shown, or leaves the past. */
    toggleFreeze() {
      const { recording, query, source, now } = store.state;
      if (query.range || query.call) goLive();
      else if (recording && source.isLive)
        store.update({ query: pinnedQuery(store.state), frozenAt: now });
    },

    /** Filters by a thread, or lifts that filter. @param {ThreadIdentity} thread */
    toggleThread({ key, pid, id, name }) {
      const { query, threads } = store.state;
      store.update({ inspected: key, chosenPane: "threads" });
      // The service takes a thread's id, which is enough unless another process has it too.
      const isShared = threads.some((other) => other.id === id && other.pid !== pid);
      if (query.thread?.key === key) filter({ thread: null });
      else filter({ thread: { key, pid, id, name }, ...(isShared && { pid }) });
    },

    /** @param {string} state */
    toggleState(state) {
      const { query } = store.state;
      // Only wall time has the waits.
      const mode =
        state === "running" && modeOf(store.state)?.source === "threads" ? query.mode : "wall";
      filter(query.state === state ? { state: null } : { state, mode });
    },

    /** What was allocated in a window and is still there; with none, the whole heap. @param {TimeRange | null} range */
    showHeap: (range) => setQuery({ mode: "heap", range, call: null, state: null }),

    /** @param {number} pid */
    toggleProcess: (pid) =>
      store.state.query.pid === pid
        ? filter({ pid: null, thread: null, call: null })
        : showProcess(pid),

    /** @param {string} label */
    toggleLabel(label) {
      const { query } = store.state;
      filter({ label: query.label === label && !query.call ? null : label, call: null });
    },
  };
}
