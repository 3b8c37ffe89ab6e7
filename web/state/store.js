// All that the views share. They read it, and hear of changes at most once a frame.

import { NO_FINDINGS } from "./findings.js";
import { NO_TASKS } from "./groups.js";
import { NOT_BROWSING } from "./outline.js";

/** @import { Mode, Status } from "../client/wire.js" */
/** @import { Findings } from "./findings.js" */
/** @import { Tasks } from "./groups.js" */
/** @import { Chart } from "./lanes.js" */
/** @import { Browsing, Page } from "./outline.js" */
/** @import { Identity, Thread } from "./replica.js" */
/** @import { Tree } from "./tree.js" */
/** @import { Hidden } from "./waits.js" */
/** @import { Zoom } from "./zoom.js" */

/**
 * @typedef {object} Query
 * @property {Mode} mode
 * @property {boolean} lines
 * @property {boolean} nest applies to the mode `tasks` only
 * @property {number | null} last seconds; null for all that is kept
 * @property {Identity | null} thread
 * @property {string | null} state of the threads; never set in the mode `tasks`
 */

/**
 * The tree changes in place, but each change comes in a new Profile.
 * @typedef {{tree: Tree, from: number, to: number, query: Query, hidden: Hidden | null}} Profile
 */

/**
 * @typedef {object} Link
 * @property {"connecting" | "open" | "lost" | "silent" | "locked" | "refused" | "blocked"} kind
 * @property {string} [reason] the server's own words
 */

/**
 * @typedef {object} State
 * @property {Link} link
 * @property {Status | null} status
 * @property {number} now by the service's clock, which may differ from the browser's
 * @property {Query} query what was asked for; `profile.query` is what is shown
 * @property {Profile | null} profile
 * @property {number | null} frozenAt
 * @property {Zoom | null} zoom
 * @property {string} search
 * @property {Thread[]} threads
 * @property {string} threadSearch
 * @property {string | null} inspected the key of the thread whose stack is shown
 * @property {{at: number, threads: Thread[]} | null} dump listed in place of the live threads
 * @property {boolean} isDumping
 * @property {boolean | null} lanesOpen null until the user decides
 * @property {Chart | null} chart
 * @property {string | null} chartError
 * @property {Tasks} tasks
 * @property {boolean} hasTasks whether there have ever been any, or a note on them
 * @property {"threads" | "tasks" | null} pane null until the user, or a lot of tasks, decides
 * @property {Browsing} browsing
 * @property {ReadonlyMap<string, Page>} pages
 * @property {boolean} hidesParked
 * @property {Findings} findings
 * @property {string | null} error why the last action failed
 */

/** @param {Status | null} status */
export function asksForNative(status) {
  return Boolean(status?.native || status?.native_note);
}

export class Store {
  /** @type {Readonly<State>} */
  state = {
    link: { kind: "connecting" },
    status: null,
    now: 0,
    query: { mode: "cpu", lines: false, nest: false, last: 60, thread: null, state: null },
    profile: null,
    frozenAt: null,
    zoom: null,
    search: "",
    threads: [],
    threadSearch: "",
    inspected: null,
    dump: null,
    isDumping: false,
    lanesOpen: null,
    chart: null,
    chartError: null,
    tasks: NO_TASKS,
    hasTasks: false,
    pane: null,
    browsing: NOT_BROWSING,
    pages: new Map(),
    hidesParked: true,
    findings: NO_FINDINGS,
    error: null,
  };

  /** @type {((state: State) => void)[]} */
  #views = [];
  #isScheduled = false;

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
