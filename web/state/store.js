// All that the views share. They read it, and hear of changes at most once a frame.

import { NO_FINDINGS } from "./findings.js";
import { NO_TASKS } from "./groups.js";
import { NOT_BROWSING } from "./outline.js";
import { FIRST_QUERY } from "./query.js";

/** @import { Source } from "../client/source.js" */
/** @import { Status, WireOperations, WireProcess, WireTimeline } from "../client/wire.js" */
/** @import { Finding, Findings } from "./findings.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Tasks } from "./groups.js" */
/** @import { Chart } from "./lanes.js" */
/** @import { Browsing, Page } from "./outline.js" */
/** @import { Slowdown } from "./problems.js" */
/** @import { Query, Range } from "./query.js" */
/** @import { Thread } from "./replica.js" */
/** @import { Tree } from "./tree.js" */
/** @import { Step } from "./zoom.js" */

/**
 * @typedef {{threads: Thread[], tasks: Tasks, findings: Findings}} Lists
 * @typedef {"threads" | "tasks" | "operations" | "workers"} Pane
 * @typedef {{path: string, line: number}} Spot a line of source
 * @typedef {{identity: string, firstLine: number}} Focus a function; a `firstLine` of 0 is any
 * @typedef {{column: "name" | "self" | "total" | "before" | "after", isReversed: boolean}} Sort
 * @typedef {{text: string[] | null, note: string | null}} Text a source file, or why there is none
 */

/**
 * By line. The tree changes in place, but each change comes in a new Recording. That of a saved
 * file has its own `lists`.
 * @typedef {Range & {tree: Tree, query: Query, hz: number, lists?: Lists}} Recording
 */

/**
 * @typedef {object} Link
 * @property {"connecting" | "open" | "lost" | "silent" | "locked" | "refused" | "blocked"} kind
 * @property {string} [reason] the server's own words
 */

/**
 * What the user has chosen. The address holds all of it.
 * @typedef {object} Choices
 * @property {Query} query what was asked for; `recording.query` is what is shown
 * @property {"graph" | "inverted" | "table"} shape
 * @property {boolean} lines
 * @property {boolean} ownOnly
 * @property {boolean} hidesIdle
 * @property {Spot | null} through only the stacks that pass it are shown
 * @property {Focus | null} focus whose callers and callees are shown
 * @property {Sort} sort
 * @property {{source: Source, query: Query} | null} baseline its mode follows the query's
 * @property {"second" | "operation"} per
 * @property {number | Range} span of the timeline: the last seconds, or a window
 * @property {Pane | null} chosenPane
 * @property {boolean | null} lanesOpen null until the user decides
 * @property {Spot | null} spot whose source is shown
 * @property {readonly Step[]} zoom
 * @property {string} search
 */

/**
 * What the source has said. It goes when another source comes.
 * @typedef {object} Facts
 * @property {Link} link
 * @property {Status | null} status
 * @property {number} now by the service's clock, which may differ from the browser's
 * @property {Recording | null} recording
 * @property {string | null} recordingError
 * @property {number | null} frozenAt when the lists were last brought up to date
 * @property {{at: number, threads: Thread[]} | null} dump listed in place of the live threads
 * @property {Chart | null} chart
 * @property {string | null} chartError
 * @property {boolean} hasTasks whether there have ever been any, or a note on them
 * @property {boolean} prefersTasks whether they have ever outnumbered the threads
 * @property {Browsing} browsing
 * @property {ReadonlyMap<string, Page>} pages
 * @property {WireTimeline | null} timeline
 * @property {string | null} timelineError
 * @property {WireOperations | null} operations
 * @property {string | null} operationsError
 * @property {Slowdown[]} slowdowns
 * @property {(WireProcess & {load: number | null})[]} processes `load` is in cores, of late
 * @property {ReadonlyMap<string, Text>} texts by path
 * @property {{stack: Frame[], finding?: Finding} | null} evidence that led to `spot`
 */

/**
 * @typedef {object} Others
 * @property {Source} source
 * @property {Source | null} server null in a page that was saved as a file
 * @property {{recording: Recording, operations: WireOperations | null} | null} before the baseline's
 * @property {string} threadSearch
 * @property {string | null} inspected the key of the thread whose stack is shown
 * @property {boolean} isDumping
 * @property {boolean} timelineOpen
 * @property {string | null} error why the last action failed
 */

/** @typedef {Choices & Facts & Lists & Others} State */

/** @type {readonly Pane[]} */
export const PANES = ["threads", "tasks", "operations", "workers"];

/** @type {Choices} */
export const FIRST_VIEW = {
  query: FIRST_QUERY,
  shape: "graph",
  lines: false,
  ownOnly: false,
  hidesIdle: true,
  through: null,
  focus: null,
  sort: { column: "self", isReversed: false },
  baseline: null,
  per: "second",
  span: 900,
  chosenPane: null,
  lanesOpen: null,
  spot: null,
  zoom: [],
  search: "",
};

/** @type {Facts & Lists} */
export const NO_FACTS = {
  link: { kind: "connecting" },
  status: null,
  now: 0,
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
  browsing: NOT_BROWSING,
  pages: new Map(),
  timeline: null,
  timelineError: null,
  operations: null,
  operationsError: null,
  slowdowns: [],
  processes: [],
  texts: new Map(),
  evidence: null,
};

/** @param {Status | null} status */
export function asksForNative(status) {
  return Boolean(status?.native || status?.native_note);
}

/** The list in sight, if the source does not cover it. @param {State} state @returns {Pane | null} */
export function paneOf({ spot, evidence, chosenPane, prefersTasks }) {
  return spot || evidence ? null : (chosenPane ?? (prefersTasks ? "tasks" : "threads"));
}

export class Store {
  /** @type {((state: State) => void)[]} */
  #views = [];
  #isScheduled = false;

  /** @param {Source} source @param {Source | null} server */
  constructor(source, server) {
    /** @type {Readonly<State>} */
    this.state = {
      ...FIRST_VIEW,
      ...NO_FACTS,
      source,
      server,
      before: null,
      threadSearch: "",
      inspected: null,
      isDumping: false,
      timelineOpen: true,
      error: null,
    };
  }

  /** @param {(state: State) => void} render */
  subscribe(render) {
    this.#views.push(render);
    this.update({});
  }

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
