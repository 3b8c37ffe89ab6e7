// Fetches the pages of /api/v1/tasks that the task list shows. Each request has the profiler count
// every task, so there is one at a time, and the more tasks there are the rarer they get.

import { blameOf } from "../analysis/blamed-frame.js";
import { printable } from "../base/formatting.js";
import { makeFrame } from "../model/frame.js";
import { reasonOf } from "./http-requests.js";

/** @import { WireListFrame, WireTasks } from "../model/api-types.js" */
/** @import { Store } from "../state/store.js" */
/** @import { TaskPage, TaskPageQuery } from "../state/task-rows.js" */

const REFRESH_MS = 1000;
/** Counting takes 0.4 µs a task, so this holds the refreshes to 1% of a core. */
const BACKOFF_MS_PER_TASK = 0.04;
const BACKOFF_PER_REPLY_TIME = 5;
const MAX_BACKOFF_MS = 30000;
const TYPING_MS = 200;
const MAX_GROUPS = 100;

/** @template {{stack: WireListFrame[]}} T @param {T} row */
function withFrames(row) {
  const stack = row.stack.map((frame) => makeFrame({ ...frame, first_line: 0 }));
  return { ...row, stack, blame: blameOf(stack) };
}

/** @param {WireTasks} reply @param {number} at @returns {TaskPage} */
function pageOf({ total, next_offset: next, groups, tasks }, at) {
  return {
    at,
    total,
    next,
    error: null,
    groups: groups.slice(0, MAX_GROUPS).map(withFrames),
    tasks: tasks.map((task) => ({ ...withFrames(task), name: printable(task.name) })),
  };
}

export class TaskPageLoader {
  #store;
  /** By key. @type {Map<string, TaskPageQuery>} */
  #visible = new Map();
  /** When each page came, by the browser's clock. @type {Map<string, number>} */
  #loadedAt = new Map();
  #backoffUntil = 0;
  #debounceUntil = 0;
  #search = "";
  #isBusy = false;
  #timer = 0;

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    document.addEventListener("visibilitychange", () => this.#step());
  }

  /**
   * @param {Map<string, TaskPageQuery>} open the pages to keep
   * @param {Set<string>} visible the keys of those to fetch, and to keep fresh
   */
  want(open, visible) {
    const { taskPages, taskList } = this.#store.state;
    if (taskList.search !== this.#search) this.#debounceUntil = performance.now() + TYPING_MS;
    this.#search = taskList.search;
    this.#visible = new Map([...open].filter(([key]) => visible.has(key)));
    for (const key of this.#loadedAt.keys()) if (!open.has(key)) this.#loadedAt.delete(key);
    if (taskPages.size > this.#loadedAt.size) {
      this.#store.update({ taskPages: new Map([...taskPages].filter(([key]) => open.has(key))) });
    }
    this.#step();
  }

  /** What the user has just opened comes at once. @param {string} key */
  #dueAt(key) {
    const loadedAt = this.#loadedAt.get(key);
    if (loadedAt === undefined) return this.#debounceUntil;
    if (this.#store.state.frozenAt !== null || !this.#store.state.source.isLive) return Infinity;
    return Math.max(loadedAt + REFRESH_MS, this.#backoffUntil);
  }

  #step() {
    clearTimeout(this.#timer);
    if (this.#isBusy || document.hidden || this.#store.state.connection.kind !== "open") return;
    const age = (/** @type {string} */ key) => this.#loadedAt.get(key) ?? -1;
    const [stalest] = [...this.#visible].sort(([a], [b]) => age(a) - age(b));
    const wait = stalest ? this.#dueAt(stalest[0]) - performance.now() : Infinity;
    if (wait <= 0) this.#load(...stalest);
    else if (wait < Infinity) this.#timer = setTimeout(() => this.#step(), wait);
  }

  /** @param {string} key @param {TaskPageQuery} query */
  async #load(key, query) {
    const store = this.#store;
    const start = performance.now();
    this.#isBusy = true;
    /** @type {TaskPage} */
    let page;
    try {
      page = pageOf(await store.state.source.tasks(query), store.state.now);
    } catch (error) {
      const at = store.state.now;
      page = { at, total: 0, next: null, groups: [], tasks: [], error: reasonOf(error) };
    }
    const end = performance.now();
    const { taskPages, tasks, frozenAt } = store.state;
    const backoffMs = Math.max(
      tasks.total * BACKOFF_MS_PER_TASK,
      (end - start) * BACKOFF_PER_REPLY_TIME,
    );
    this.#backoffUntil = end + Math.min(backoffMs, MAX_BACKOFF_MS);
    this.#isBusy = false;
    this.#loadedAt.set(key, end);
    const isHeld = frozenAt !== null && taskPages.has(key);
    // The render that follows says what is wanted next.
    store.update(isHeld ? {} : { taskPages: new Map(taskPages).set(key, page) });
  }
}
