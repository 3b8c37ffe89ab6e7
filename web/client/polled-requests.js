// All that the stream does not bring, and how often each is asked for.

import { chartOf, onEdges } from "../analysis/thread-lanes.js";
import { fitQuery, queryKey, secondsOf } from "../model/query.js";
import { heavyLineRowsOf } from "../state/heaviest-line-rows.js";
import { activeQuery, paneOf, showsLanes } from "../state/store.js";
import { getLanes } from "./http-requests.js";
import { poll } from "./poller.js";
import { isStreamed } from "./stream-subscription.js";

/** @import { Query } from "../model/query.js" */
/** @import { Recording, State, Store } from "../state/store.js" */
/** @import { PolledRequest } from "./poller.js" */

const MAX_SOURCE_FILES = 24;

/** A long table is asked for less often. @param {number} rows @param {number} few */
function slowdownFor(rows, few) {
  return Math.max(1, rows / few);
}

/** Changes once more when the window's last bucket is complete, so that the page ends with what an export has. @param {State} state */
function windowKey(state) {
  const { range, last } = activeQuery(state);
  return range ? [range, state.settled >= Math.ceil(range.to)] : [last];
}

/** @param {Recording | null | undefined} recording @param {Query | null} query */
function answers(recording, query) {
  return Boolean(recording && query && queryKey(recording.query) === queryKey(query));
}

/** A window in the past, a single call, or a file. @type {PolledRequest} */
const profile = {
  requestKey: (state) => (isStreamed(state) ? null : [queryKey(state.query), windowKey(state)]),
  refreshSeconds: ({ query }) => (query.call?.isOngoing ? 3 : Infinity),
  load: async (state) => ({
    recording: await state.source.profile(activeQuery(state)),
    recordingError: null,
  }),
  isReload: (state) => answers(state.recording, activeQuery(state)),
  fail: (recordingError) => ({ recording: null, recordingError }),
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
      query && [state.baseline?.source.id, queryKey(query), state.settled >= (query.range?.to ?? 0)]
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
  isReload: (state) => answers(state.before?.recording, baselineQuery(state)),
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

/** @type {PolledRequest} */
const memory = {
  requestKey: (state) => (paneOf(state) === "memory" ? [state.query.pid] : null),
  refreshSeconds: (state) =>
    state.frozenAt === null ? 2 * slowdownFor(state.processes.length, 30) : Infinity,
  load: async ({ source, query }) => ({
    memory: await source.memory(query.pid),
    memoryError: null,
  }),
  fail: (memoryError) => ({ memory: null, memoryError }),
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
  const requests = [profile, baseline, lanes, timeline, operations, memory];
  for (const request of [...requests, makeProcesses(), sourceFiles]) poll(store, request);
}
