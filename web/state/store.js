// The state that the views share. They render at most once an animation frame.

import { NO_FINDINGS } from "../analysis/finding-groups.js";
import { NO_TASKS } from "../analysis/task-groups.js";
import { isLevel, modeNamed } from "../model/modes.js";
import { DEFAULT_QUERY } from "../model/query.js";
import { DEFAULT_TASK_LIST } from "./task-rows.js";

/** @import { Finding, Findings } from "../analysis/finding-groups.js" */
/** @import { Tasks } from "../analysis/task-groups.js" */
/** @import { LaneChart } from "../analysis/thread-lanes.js" */
/** @import { ExportFormat, Mode, Status, WireMemory, WireOperations, WireProcess, WireTimeline } from "../model/api-types.js" */
/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Query, TimeRange } from "../model/query.js" */
/** @import { Thread } from "../model/thread.js" */
/** @import { DataSource } from "./data-source.js" */
/** @import { TaskListState, TaskPage } from "./task-rows.js" */
/** @import { ZoomStep } from "./zoom-path.js" */

/**
 * @typedef {{threads: Thread[], tasks: Tasks, findings: Findings}} CurrentLists
 * @typedef {"threads" | "tasks" | "operations" | "workers" | "memory"} Pane
 * @typedef {{path: string, line: number}} SourceLine a line of source
 * @typedef {{identity: string, firstLine: number}} FocusedFunction a function; a `firstLine` of 0 is any
 * @typedef {{column: "name" | "self" | "total" | "before" | "after", isReversed: boolean}} SortOrder
 * @typedef {{text: string[] | null, note: string | null}} SourceText a source file, or why there is none
 */

/**
 * A window's samples, by line. The tree changes in place, but each change comes in a new Recording. `sampled` is
 * the seconds of it in which sampling was on.
 * @typedef {TimeRange & {tree: CallTree, query: Query, mode: Mode, sampled?: number}} Recording
 */

/**
 * @typedef {object} Connection
 * @property {"connecting" | "open" | "lost" | "silent" | "locked" | "refused" | "blocked"} kind
 * @property {string} [reason] the server's own words
 */

/**
 * What the user has chosen. The URL's fragment holds all of it.
 * @typedef {object} DisplayOptions
 * @property {Query} query what was asked for; `recording.query` is what is shown
 * @property {"graph" | "inverted" | "table"} shape
 * @property {boolean} lines
 * @property {boolean} ownOnly
 * @property {boolean} hidesIdle
 * @property {boolean} hidesStartUp
 * @property {boolean} foldsTrunk
 * @property {boolean} byOperation
 * @property {SourceLine | null} lineFilter only the stacks that pass it are shown
 * @property {FocusedFunction | null} focus whose callers and callees are shown
 * @property {SortOrder} sort
 * @property {{source: DataSource, query: Query} | null} baseline its mode follows the query's
 * @property {"second" | "operation"} per
 * @property {number | TimeRange} span of the timeline: the last seconds, or a window
 * @property {Pane | null} chosenPane
 * @property {boolean | null} lanesOpen null until the user decides
 * @property {SourceLine | null} sourceLine whose source is shown
 * @property {string | null} openFinding the key of the one whose evidence is shown
 * @property {readonly ZoomStep[]} zoom
 * @property {string} search
 */

/**
 * What the source has sent. It is dropped when another source is opened.
 * @typedef {object} SourceData
 * @property {Connection} connection
 * @property {Status | null} status
 * @property {number} now by the service's clock, which may differ from the browser's
 * @property {number} settled no more samples can come from before this time
 * @property {Recording | null} recording
 * @property {string | null} recordingError
 * @property {number | null} frozenAt when the lists were last brought up to date
 * @property {{at: number, threads: Thread[]} | null} dump listed in place of the live threads
 * @property {LaneChart | null} chart
 * @property {string | null} chartError
 * @property {boolean} hasTasks whether there have ever been any, or a note on them
 * @property {boolean} prefersTasks whether they have ever outnumbered the threads
 * @property {TaskListState} taskList
 * @property {ReadonlyMap<string, TaskPage>} taskPages
 * @property {WireTimeline | null} timeline
 * @property {string | null} timelineError
 * @property {WireOperations | null} operations
 * @property {string | null} operationsError
 * @property {(WireProcess & {load: number | null})[]} processes `load` is in cores, of late
 * @property {WireMemory[] | null} memory
 * @property {string | null} memoryError
 * @property {ReadonlyMap<string, SourceText>} sourceFiles by path
 * @property {{stack: Frame[], finding?: Finding} | null} evidence that led to `sourceLine`
 */

/**
 * @typedef {object} UiState
 * @property {DataSource} source
 * @property {DataSource | null} server null in a page that was saved as a file
 * @property {{recording: Recording, operations: WireOperations | null} | null} before the baseline's
 * @property {ExportFormat[]} formats the service's
 * @property {string} threadSearch
 * @property {string | null} inspected the key of the thread whose stack is shown
 * @property {readonly string[]} pending what the user has asked for and still waits for
 * @property {boolean | null} timelineOpen with all its series; null until the user decides
 * @property {boolean} ranksMore whether the rankings at the top are long
 * @property {number | null} restartedAt when a new run replaced the one that the page showed
 * @property {string | null} error why the last action failed
 */

/** @typedef {DisplayOptions & SourceData & CurrentLists & UiState} State */

/** @type {readonly Pane[]} */
export const PANES = ["threads", "tasks", "operations", "workers", "memory"];

/** @type {DisplayOptions} */
export const DEFAULT_OPTIONS = {
  query: DEFAULT_QUERY,
  shape: "graph",
  lines: false,
  ownOnly: false,
  hidesIdle: true,
  hidesStartUp: true,
  foldsTrunk: true,
  byOperation: true,
  lineFilter: null,
  focus: null,
  sort: { column: "self", isReversed: false },
  baseline: null,
  per: "second",
  span: 900,
  chosenPane: null,
  lanesOpen: null,
  sourceLine: null,
  openFinding: null,
  zoom: [],
  search: "",
};

/** @type {SourceData & CurrentLists} */
export const NO_SOURCE_DATA = {
  connection: { kind: "connecting" },
  status: null,
  now: 0,
  settled: 0,
  recording: null,
  recordingError: null,
  frozenAt: null,
  threads: [],
  tasks: NO_TASKS,
  findings: NO_FINDINGS,
  dump: null,
  chart: null,
  chartError: null,
  hasTasks: false,
  prefersTasks: false,
  taskList: DEFAULT_TASK_LIST,
  taskPages: new Map(),
  timeline: null,
  timelineError: null,
  operations: null,
  operationsError: null,
  processes: [],
  memory: null,
  memoryError: null,
  sourceFiles: new Map(),
  evidence: null,
};

/** The mode that was asked for, once the source has listed its modes. @param {State} state @returns {Mode | undefined} */
export function modeOf({ source, query }) {
  return modeNamed(source.modes, query.mode);
}

/** The service's modes, and any others that an open file has. @param {State} state */
export function listedModes({ server, source }) {
  const modes = [...(server?.modes ?? []), ...source.modes];
  return [...new Map(modes.map((mode) => [mode.name, mode])).values()];
}

/** What to ask the source. A sliding window stops where sampling did. @param {State} state @returns {Query} */
export function activeQuery({ query, status }) {
  if (!status?.stopped_at || query.range || query.last === null) return query;
  const stoppedAt = Math.ceil(status.stopped_at);
  return { ...query, range: { from: Math.max(0, stoppedAt - query.last), to: stoppedAt } };
}

/** What is shown, with its window fixed. It ends on a whole second, as the service's buckets do. @param {State} state @returns {Query} */
export function pinnedQuery({ source, query, recording }) {
  if (!source.isLive || query.range || query.call || !recording) return query;
  // The heap has what was allocated before the history begins, too.
  const from = query.last === null && isLevel(recording.mode) ? 0 : recording.from;
  return { ...query, range: { from, to: Math.ceil(recording.to) } };
}

/** The time that the lists are of, from which their ages count. @param {State} state */
export function listTimeOf({ frozenAt, now }) {
  return frozenAt ?? now;
}

/** Differs between two runs of the service, which in a container have the same pid. @param {Status | null} status */
export function runOf(status) {
  return status?.started ?? status?.pid;
}

/** @param {Status | null} status */
export function asksForNative(status) {
  return Boolean(status?.native || status?.native_note);
}

/** Until the user decides, the lanes are open in the GIL mode only. @param {State} state */
export function showsLanes({ lanesOpen, query, source }) {
  return source.isLive && (lanesOpen ?? query.mode === "gil");
}

/** The list in sight, if the source does not cover it. @param {State} state @returns {Pane | null} */
export function paneOf({ sourceLine, evidence, openFinding, chosenPane, prefersTasks }) {
  if (sourceLine || evidence || openFinding) return null;
  return chosenPane ?? (prefersTasks ? "tasks" : "threads");
}

/** Closes the source, so that the lists show again. */
export const NO_DETAILS = { sourceLine: null, evidence: null, openFinding: null };

export class Store {
  /** @type {((state: State) => void)[]} */
  #views = [];
  #isScheduled = false;

  /** @param {DataSource} source @param {DataSource | null} server */
  constructor(source, server) {
    /** @type {Readonly<State>} */
    this.state = {
      ...DEFAULT_OPTIONS,
      ...NO_SOURCE_DATA,
      source,
      server,
      before: null,
      formats: [],
      threadSearch: "",
      inspected: null,
      pending: [],
      timelineOpen: null,
      ranksMore: false,
      restartedAt: null,
      error: null,
    };
  }

  /** @param {(state: State) => void} render */
  subscribe(render) {
    this.#views.push(render);
    this.redraw();
  }

  /** Renders again, for a view whose own state has changed. */
  redraw = () => this.update({});

  /** @param {Partial<State>} change */
  update(change) {
    this.state = { ...this.state, ...change };
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      for (const render of this.#views) render(this.state);
    });
  }
}
