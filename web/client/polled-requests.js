// All that the stream does not bring, and how often each is asked for.

import { findSlowdowns } from "../analysis/slower-operations.js";
import { chartOf, onEdges } from "../analysis/thread-lanes.js";
import { fitQuery, queryKey, secondsOf } from "../model/query.js";
import { heavyLineRowsOf } from "../state/heaviest-line-rows.js";
import { activeQuery, paneOf, showsLanes } from "../state/store.js";
import { get, getLanes } from "./http-requests.js";
import { poll } from "./poller.js";
import { isStreamed } from "./stream-subscription.js";

/** @import { WireTimeline } from "../model/api-types.js" */
/** @import { Query } from "../model/query.js" */
/** @import { State, Store } from "../state/store.js" */
/** @import { PolledRequest } from "./poller.js" */

const MAX_SOURCE_FILES = 24;
const MAX_TIMELINE_POINTS = 4000;
const MAX_HISTORY_SECONDS = 900;
const MIN_HISTORY_SECONDS = 6;

/** A long table is asked for less often. @param {number} rows @param {number} few */
function slowdownFor(rows, few) {
  return Math.max(1, rows / few);
}

/** Changes once more when the window's last bucket is complete, so that the page ends with what an export has. @param {State} state */
function windowKey(state) {
  const { range, last } = activeQuery(state);
  return range ? [range, state.now >= Math.ceil(range.to)] : [last];
}

/** A window in the past, a single call, or a file. @type {PolledRequest} */
const profile = {
  requestKey: (state) => (isStreamed(state) ? null : [queryKey(state.query), windowKey(state)]),
  refreshSeconds: ({ query }) => (query.call?.isOngoing ? 3 : Infinity),
  load: async (state) => ({
    recording: await state.source.profile(activeQuery(state)),
    recordingError: null,
  }),
  fail: (recordingError) => ({ recording: null, recordingError }),
};

/** The status does not say when sampling stopped, but the timeline has no CPU time after that. @type {PolledRequest} */
const stopTime = {
  requestKey: ({ source, status }) =>
    source.isLive && status?.sampling === false ? status.samples : null,
  async load() {
    /** @type {WireTimeline} */
    const { edges, series } = await get("timeline", { from: 0, points: MAX_TIMELINE_POINTS });
    const end = (series.cpu ?? []).map(Boolean).lastIndexOf(true) + 1;
    return { stoppedAt: end > 0 ? Math.ceil(edges[end]) : null };
  },
};

/** @param {State} state @returns {Query | null} */
function baselineQuery({ baseline, source, query: { mode, nest } }) {
  return baseline && fitQuery({ ...baseline.query, mode, nest }, source.modes);
}

/** @type {PolledRequest} */
const baseline = {
  requestKey(state) {
    const query = baselineQuery(state);
    return (
      query && [state.baseline?.source.id, queryKey(query), state.now >= (query.range?.to ?? 0)]
    );
  },
  async load(state) {
    const query = baselineQuery(state);
    if (!state.baseline || !query) return {};
    const { source } = state.baseline;
    const recording = await source.profile(query);
    return {
      before: { recording, operations: query.call ? null : await source.operations(query) },
    };
  },
  fail: (reason) => ({
    baseline: null,
    before: null,
    error: `Could not load the baseline: ${reason}`,
  }),
};

/** @param {State["chart"]} chart */
function cellsOf(chart) {
  return (chart?.lanes ?? [])
    .flatMap(({ columns }) => Object.values(columns))
    .reduce((sum, cells) => sum + cells.length, 0);
}

/** The busiest threads, and the chosen one even if it is not among them. @type {PolledRequest} */
const lanes = {
  requestKey(state) {
    const { last, range, pid, thread } = activeQuery(state);
    return showsLanes(state) ? [range ?? last, pid, thread?.key] : null;
  },
  refreshSeconds: ({ query, chart }) =>
    query.range ? Infinity : 3 * slowdownFor(cellsOf(chart), 900),
  async load(state) {
    const query = activeQuery(state);
    const { thread } = query;
    const reply = await getLanes({ ...query, thread: null });
    const isThere = reply.lanes.some(({ pid, id }) => pid === thread?.pid && id === thread.id);
    if (!thread || reply.omitted === 0 || isThere)
      return { chart: chartOf(reply), chartError: null };
    const own = await getLanes({ ...query, pid: thread.pid });
    const chosen = own.lanes.map((lane) => onEdges(lane, own.edges, reply.edges));
    return { chart: chartOf(reply, chosen), chartError: null };
  },
  fail: (chartError) => ({ chart: null, chartError }),
};

/** @type {PolledRequest} */
const timeline = {
  // A reset takes the count of samples back, and the timeline with it.
  requestKey: ({ span, query, status }) => [span, query.pid, status?.samples === 0],
  refreshSeconds({ span, timeline: shown, frozenAt }) {
    if (typeof span !== "number" || frozenAt !== null) return Infinity;
    return Math.min(30, Math.max(2, Math.sqrt(shown ? secondsOf(shown) : 0) / 3));
  },
  load: async ({ source, span, query }) => ({
    timeline: await source.timeline(span, query.pid),
    timelineError: null,
  }),
  fail: (timelineError) => ({ timelineError }),
};

/** @param {State} state */
function needsOperations(state) {
  return paneOf(state) === "operations" || state.baseline !== null;
}

/** Out of sight, it gives only the count on its tab. @type {PolledRequest} */
const operations = {
  requestKey: (state) => [windowKey(state), state.query.pid, needsOperations(state)],
  refreshSeconds(state) {
    if (state.query.range) return Infinity;
    return (
      (needsOperations(state) ? 5 : 15) * slowdownFor(state.operations?.operations.length ?? 0, 12)
    );
  },
  load: async (state) => ({
    operations: await state.source.operations(activeQuery(state)),
    operationsError: null,
  }),
  fail: (operationsError) => ({ operations: null, operationsError }),
};

/** The seconds of history in which to look for a change. @param {State} state */
function historySeconds({ timeline: shown, now }) {
  return shown ? Math.min(MAX_HISTORY_SECONDS, now - shown.from) : 0;
}

/** @param {State} state */
function canTellSlowdowns(state) {
  return (
    Boolean(state.operations?.operations.length) && historySeconds(state) >= MIN_HISTORY_SECONDS
  );
}

/** The latest calls, against the oldest quarter of the last 15 minutes. @type {PolledRequest} */
const slowdowns = {
  requestKey(state) {
    const { source, query } = state;
    return source.isLive && !query.range ? [query.pid, canTellSlowdowns(state)] : null;
  },
  refreshSeconds(state) {
    const rows = state.operations?.operations.length ?? 0;
    return Math.max(1, Math.min(15, historySeconds(state) / 6)) * slowdownFor(rows, 12);
  },
  async load(state) {
    if (!canTellSlowdowns(state)) return { slowdowns: [] };
    const { source, now } = state;
    const { pid } = state.query;
    const seconds = historySeconds(state);
    const range = { from: now - seconds, to: now - 0.75 * seconds };
    const earlier = await source.operations({ last: null, range, pid });
    const recent = await source.operations({
      last: Math.min(30, Math.floor(seconds / 3)),
      range: null,
      pid,
    });
    return { slowdowns: findSlowdowns(earlier, recent) };
  },
  fail: () => ({ slowdowns: [] }),
};

/** @returns {PolledRequest} */
function makeProcesses() {
  let readAt = 0;
  return {
    requestKey: (state) => paneOf(state) === "workers",
    refreshSeconds(state) {
      if (state.frozenAt !== null) return Infinity;
      return (paneOf(state) === "workers" ? 2 : 10) * slowdownFor(state.processes.length, 30);
    },
    async load({ source, processes: known }) {
      const rows = await source.processes();
      const seconds = (performance.now() - readAt) / 1000;
      readAt = performance.now();
      const earlier = new Map(known.map((row) => [`${row.pid} ${row.started}`, row]));
      const processes = rows.map((row) => {
        const last = source.isLive && row.alive && earlier.get(`${row.pid} ${row.started}`);
        return {
          ...row,
          load: last ? (seconds < 1 ? last.load : (row.cpu - last.cpu) / seconds) : null,
        };
      });
      return { processes };
    },
  };
}

/** The file in the source view, and then those of the heaviest lines. @param {State} state */
function missingText(state) {
  const paths = [
    state.sourceLine?.path,
    ...heavyLineRowsOf(state).rows.map(({ frame }) => frame.path),
  ];
  return paths.find((path) => path && !state.sourceFiles.has(path)) ?? null;
}

/** @type {PolledRequest} */
const sourceFiles = {
  requestKey: missingText,
  async load(state) {
    const path = missingText(state) ?? "";
    const kept = [...state.sourceFiles].slice(1 - MAX_SOURCE_FILES);
    return { sourceFiles: new Map(kept).set(path, await state.source.text(path)) };
  },
};

/** @param {Store} store */
export function startPolling(store) {
  const requests = [profile, stopTime, baseline, lanes, timeline, operations, slowdowns];
  for (const request of [...requests, makeProcesses(), sourceFiles]) poll(store, request);
}
