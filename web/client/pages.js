// Fetches the pages of /api/v1/tasks that the task list shows. Each request has the profiler count
// every task, so there is one at a time, and the more tasks there are the rarer they get.

import { printable } from "../format.js";
import { makeFrame } from "../state/frame.js";
import { placeOf } from "../state/place.js";
import { reasonOf } from "./api.js";

/** @import { Page, PageQuery } from "../state/outline.js" */
/** @import { Store } from "../state/store.js" */
/** @import { WirePlace, WireTasks } from "./wire.js" */

const FRESH_MS = 1000;
/** Counting takes 0.4 µs a task, so this holds the refreshes to 1% of a core. */
const REST_MS_PER_TASK = 0.04;
const REST_PER_REPLY_TIME = 5;
const LONGEST_REST_MS = 30000;
const TYPING_MS = 200;
const MOST_GROUPS = 100;

/** @template {{stack: WirePlace[]}} T @param {T} row */
function withFrames(row) {
  const stack = row.stack.map((frame) => makeFrame({ ...frame, first_line: 0 }));
  return { ...row, stack, place: placeOf(stack) };
}

/** @param {WireTasks} reply @param {number} at @returns {Page} */
function pageOf({ total, next_offset: next, groups, tasks }, at) {
  return {
    at,
    total,
    next,
    error: null,
    groups: groups.slice(0, MOST_GROUPS).map(withFrames),
    tasks: tasks.map((task) => ({ ...withFrames(task), name: printable(task.name) })),
  };
}

export class PageLoader {
  #store;
  /** By key. @type {Map<string, PageQuery>} */
  #inSight = new Map();
  /** When each page came, by the browser's clock. @type {Map<string, number>} */
  #loadedAt = new Map();
  #restsUntil = 0;
  #typesUntil = 0;
  #search = "";
  #isBusy = false;
  #timer = 0;

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    document.addEventListener("visibilitychange", () => this.#step());
  }

  /**
   * @param {Map<string, PageQuery>} open the pages to keep
   * @param {Set<string>} inSight the keys of those to fetch, and to keep fresh
   */
  want(open, inSight) {
    const { pages, browsing } = this.#store.state;
    if (browsing.search !== this.#search) this.#typesUntil = performance.now() + TYPING_MS;
    this.#search = browsing.search;
    this.#inSight = new Map([...open].filter(([key]) => inSight.has(key)));
    for (const key of this.#loadedAt.keys()) if (!open.has(key)) this.#loadedAt.delete(key);
    if (pages.size > this.#loadedAt.size) {
      this.#store.update({ pages: new Map([...pages].filter(([key]) => open.has(key))) });
    }
    this.#step();
  }

  /** What the user has just opened comes at once. @param {string} key */
  #dueAt(key) {
    const loadedAt = this.#loadedAt.get(key);
    if (loadedAt === undefined) return this.#typesUntil;
    if (this.#store.state.frozenAt !== null || !this.#store.state.source.isLive) return Infinity;
    return Math.max(loadedAt + FRESH_MS, this.#restsUntil);
  }

  #step() {
    clearTimeout(this.#timer);
    if (this.#isBusy || document.hidden || this.#store.state.link.kind !== "open") return;
    const age = (/** @type {string} */ key) => this.#loadedAt.get(key) ?? -1;
    const [stalest] = [...this.#inSight].sort(([a], [b]) => age(a) - age(b));
    const wait = stalest ? this.#dueAt(stalest[0]) - performance.now() : Infinity;
    if (wait <= 0) this.#load(...stalest);
    else if (wait < Infinity) this.#timer = setTimeout(() => this.#step(), wait);
  }

  /** @param {string} key @param {PageQuery} query */
  async #load(key, query) {
    const store = this.#store;
    const start = performance.now();
    this.#isBusy = true;
    /** @type {Page} */
    let page;
    try {
      page = pageOf(await store.state.source.tasks(query), store.state.now);
    } catch (error) {
      const at = store.state.now;
      page = { at, total: 0, next: null, groups: [], tasks: [], error: reasonOf(error) };
    }
    const end = performance.now();
    const { pages, tasks, frozenAt } = store.state;
    const rest = Math.max(tasks.total * REST_MS_PER_TASK, (end - start) * REST_PER_REPLY_TIME);
    this.#restsUntil = end + Math.min(rest, LONGEST_REST_MS);
    this.#isBusy = false;
    this.#loadedAt.set(key, end);
    const isHeld = frozenAt !== null && pages.has(key);
    // The render that follows says what is wanted next.
    store.update(isHeld ? {} : { pages: new Map(pages).set(key, page) });
  }
}
