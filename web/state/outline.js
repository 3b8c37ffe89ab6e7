// The rows of the task list: the groups, the results of a search, or the tree around one task.
// Building them also tells which pages of /api/v1/tasks they need.

import { formatCount } from "../format.js";
import { memo } from "./memo.js";
import { frameMatches } from "./search.js";

/** @import { WireTask } from "../client/wire.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Group, Tasks, WatchedGroup } from "./groups.js" */
/** @import { Place } from "./place.js" */

/**
 * @typedef {Omit<WireTask, "stack"> & {stack: Frame[], place: Place}} Task
 * @typedef {{pid?: number, name?: string, id?: number, group?: number, awaited_by?: number}} Filter
 * @typedef {Filter & {limit: number, offset: number}} PageQuery
 */

/**
 * @typedef {object} Page
 * @property {number} at when it was read, by the service's clock
 * @property {number} total
 * @property {number | null} next the offset of the page after
 * @property {Group[]} groups
 * @property {Task[]} tasks
 * @property {string | null} error
 */

/**
 * @typedef {object} Browsing
 * @property {string} search
 * @property {{task: Task, at: number, from: string} | null} focus whose tree is shown, as it was
 *   when it was chosen, and the key of the row that led to it
 * @property {string | null} cursor the key of the row whose stack is shown
 * @property {ReadonlyMap<string, number>} open by a row's key: the offset of its page, or CLOSED
 */

/**
 * `page` is the key of the page that a row came from. `isOpen` is null if it has nothing to open.
 * @typedef {{key: string, depth: number, page: string | null}} Base
 * @typedef {Base & {type: "group", group: Group | WatchedGroup, at: number | null,
 *   isOpen: boolean}} GroupItem
 * @typedef {Base & {type: "task", task: Task, at: number, isOpen: boolean | null,
 *   isFocus: boolean, hasEnded: boolean}} TaskItem
 * @typedef {Base & {type: "pager", text: string, owner: string, previous: number | null,
 *   next: number | null}} PagerItem
 * @typedef {Base & {type: "note", text: string}} NoteItem
 * @typedef {GroupItem | TaskItem | PagerItem | NoteItem} Item
 */

export const CLOSED = -1;
const RESULTS = "results";
const PAGE_SIZE = 10;
const MOST_UNFOLDED = 3;
const MOST_AWAITERS = 6;

/** @type {Browsing} */
export const NOT_BROWSING = { search: "", focus: null, cursor: null, open: new Map() };

/** The key of a task's row, when its tree is the one shown. @param {Task} task */
export function focusKey({ pid, id }) {
  return `focus-${pid}-${id}`;
}

class Outline {
  /** @type {Item[]} */
  items = [];
  /** By key. @type {Map<string, PageQuery>} */
  queries = new Map();
  #pages;
  #open;
  #pid;

  /**
   * @param {ReadonlyMap<string, Page>} pages @param {Browsing["open"]} open
   * @param {number | undefined} pid the only process to search
   */
  constructor(pages, open, pid) {
    this.#pid = pid;
    this.#pages = pages;
    this.#open = open;
  }

  /** @param {WatchedGroup[]} groups */
  addGroups(groups) {
    for (const group of groups) this.#addGroup(group.key, 0, group, {}, null);
  }

  /** @param {WatchedGroup[]} groups @param {string} name */
  addResults(groups, name) {
    const needle = name.toLowerCase();
    const found = groups.filter(({ stack }) => stack.some((frame) => frameMatches(frame, needle)));
    const none =
      found.length > 0
        ? "No task has that name, but these have such a frame."
        : "No name or frame matches.";
    this.#addTasks(RESULTS, 0, { pid: this.#pid, name }, none);
    this.addGroups(found);
  }

  /** @param {NonNullable<Browsing["focus"]>} focus */
  addTree({ task: chosen, at: chosenAt }) {
    const key = focusKey(chosen);
    const [pageKey, page] = this.#need({ pid: chosen.pid, id: chosen.id });
    // Python soon gives a finished task's id to another.
    const current = page?.tasks.find(({ name }) => name === chosen.name);
    const task = current ?? chosen;
    const at = page && current ? page.at : chosenAt;
    const hasEnded = page !== undefined && !page.error && !current;
    const depth = this.#addAwaiters(task);
    const isOpen = task.awaits > 0 && !hasEnded ? this.#open.get(key) !== CLOSED : null;
    const base = { key, depth, page: pageKey };
    this.items.push({ ...base, type: "task", task, at, isOpen, isFocus: true, hasEnded });
    if (page?.error) this.#isReady(key, depth, pageKey, page);
    if (isOpen) this.#addAwaited(key, depth + 1, task);
    if (!hasEnded && !page?.error && task.awaits + task.awaited_by.length === 0) {
      this.#addNote(key, depth, null, "It awaits no task, and no task awaits it.");
    }
  }

  /**
   * The line of awaiters above a task, and beside the nearest any others that it has.
   * @param {Task} task @returns {number} the task's own depth
   */
  #addAwaiters(task) {
    const seen = new Set([task.id]);
    /** @param {number} id @returns {Item} */
    const look = (id) => {
      seen.add(id);
      const [pageKey, page] = this.#need({ pid: task.pid, id });
      const base = { key: `awaiter-${id}`, depth: 0, page: pageKey };
      if (page?.tasks[0]) return { ...base, ...leafOf(page.tasks[0], page) };
      return { ...base, type: "note", text: troubleOf(page) ?? "Its awaiter has finished." };
    };

    const nearest = task.awaited_by.slice(0, MOST_AWAITERS).map(look);
    const line = nearest.slice(0, 1);
    for (let top = line[0]; top?.type === "task"; top = line[0]) {
      const [id] = top.task.awaited_by;
      if (id === undefined) break;
      const base = { key: "above", depth: 0, page: null };
      if (seen.has(id)) line.unshift({ ...base, type: "note", text: "The waits form a cycle." });
      else if (line.length < MOST_AWAITERS) line.unshift(look(id));
      else line.unshift({ ...base, type: "note", text: "Choose the next task to see further up." });
    }
    line.forEach((item, depth) => this.items.push({ ...item, depth }));
    const depth = line.length - 1;
    for (const item of nearest.slice(1)) this.items.push({ ...item, depth });
    const more = task.awaited_by.length - nearest.length;
    if (more > 0) this.#addNote("awaiters", depth, null, `${formatCount(more)} more await it.`);
    return line.length;
  }

  /**
   * What a task awaits, with many like tasks folded into their group.
   * @param {string} owner @param {number} depth @param {Task} task
   */
  #addAwaited(owner, depth, { pid, id }) {
    const [pageKey, page] = this.#need({ pid, awaited_by: id });
    if (!this.#isReady(owner, depth, pageKey, page)) return;
    let rest = page.total;
    const single = new Set();
    for (const group of page.groups) {
      const known = page.tasks.filter((task) => task.group === group.id).length;
      if (known === group.count && known <= MOST_UNFOLDED) single.add(group.id);
      else this.#addGroup(`${owner}/${group.id}`, depth, group, { awaited_by: id }, pageKey);
      rest -= group.count;
    }
    for (const task of page.tasks) {
      if (single.has(task.group)) this.#addTask(owner, depth, task, pageKey, page);
    }
    if (rest > 0)
      this.#addNote(owner, depth, pageKey, `${formatCount(rest)} more, in smaller groups.`);
    if (page.total === 0) this.#addNote(owner, depth, pageKey, "It awaits no task now.");
  }

  /**
   * @param {string} key @param {number} depth @param {Group} group
   * @param {Filter} filter @param {string | null} page null for a group from the stream
   */
  #addGroup(key, depth, group, filter, page) {
    const isOpen = this.#isOpen(key);
    const at = page === null ? null : (this.#pages.get(page)?.at ?? null);
    this.items.push({ key, depth, page, type: "group", group, at, isOpen });
    if (isOpen)
      this.#addTasks(
        key,
        depth + 1,
        { ...filter, pid: group.pid, group: group.id },
        "No task is here now.",
      );
  }

  /** @param {string} owner @param {number} depth @param {Filter} filter @param {string} none */
  #addTasks(owner, depth, filter, none) {
    const offset = Math.max(0, this.#open.get(owner) ?? 0);
    const [pageKey, page] = this.#need(filter, offset);
    const pager = { key: `${owner}/pager`, depth, page: pageKey, owner };
    if (!page || page.error) {
      const text = troubleOf(page) ?? "";
      this.items.push({ ...pager, type: "pager", text, previous: null, next: null });
      return;
    }
    const { tasks, total, next } = page;
    if (offset > 0 || next !== null) {
      const span = `${formatCount(offset + 1)}–${formatCount(offset + tasks.length)}`;
      const text = `${tasks.length > 0 ? span : "Past the last"} of ${formatCount(total)}`;
      const previous = offset > 0 ? Math.max(0, Math.min(offset, total) - PAGE_SIZE) : null;
      this.items.push({ ...pager, type: "pager", text, previous, next });
    } else if (total === 0) {
      this.#addNote(owner, depth, pageKey, none);
    }
    for (const task of tasks) this.#addTask(owner, depth, task, pageKey, page);
  }

  /**
   * @param {string} owner @param {number} depth @param {Task} task
   * @param {string} pageKey @param {Page} page
   */
  #addTask(owner, depth, task, pageKey, page) {
    const key = `${owner}/${task.pid}-${task.id}`;
    const isOpen = task.awaits > 0 ? this.#isOpen(key) : null;
    this.items.push({ key, depth, page: pageKey, ...leafOf(task, page), isOpen });
    if (isOpen) this.#addAwaited(key, depth + 1, task);
  }

  /** @param {string} owner @param {number} depth @param {string | null} page @param {string} text */
  #addNote(owner, depth, page, text) {
    this.items.push({ key: `${owner}/note`, depth, page, type: "note", text });
  }

  /**
   * If not, a note says why.
   * @param {string} owner @param {number} depth @param {string} pageKey
   * @param {Page | undefined} page @returns {page is Page}
   */
  #isReady(owner, depth, pageKey, page) {
    const trouble = troubleOf(page);
    if (trouble) this.#addNote(owner, depth, pageKey, trouble);
    return !trouble;
  }

  /** @param {string} key */
  #isOpen(key) {
    return (this.#open.get(key) ?? CLOSED) !== CLOSED;
  }

  /** @param {Filter} filter @returns {[key: string, page: Page | undefined]} */
  #need(filter, offset = 0) {
    const query = { ...filter, limit: PAGE_SIZE, offset };
    const key = JSON.stringify(query);
    this.queries.set(key, query);
    return [key, this.#pages.get(key)];
  }
}

/** @param {Task} task @param {Page} page @returns {Omit<TaskItem, keyof Base>} */
function leafOf(task, { at }) {
  return { type: "task", task, at, isOpen: null, isFocus: false, hasEnded: false };
}

/** @param {Page | undefined} page */
function troubleOf(page) {
  if (!page) return "Loading…";
  return page.error && `Could not load: ${page.error}`;
}

/**
 * A row's key starts with its parent's, so the cursor falls back on that when a task finishes.
 * @param {Item[]} items @param {string} cursor @returns {Item | undefined}
 */
function itemAt(items, cursor) {
  for (const path = cursor.split("/"); path.length > 0; path.pop()) {
    const wanted = path.join("/");
    const item = items.find(({ key }) => key === wanted);
    if (item) return item;
  }
  return items.find(({ type }) => type === "group" || type === "task") ?? items[0];
}

export const outlineOf = memo(
  /**
   * @param {Tasks} tasks @param {ReadonlyMap<string, Page>} pages @param {Browsing} browsing
   * @param {number | null} pid
   */
  ({ groups }, pages, { search, focus, cursor, open }, pid) => {
    const outline = new Outline(pages, open, pid ?? undefined);
    if (focus) outline.addTree(focus);
    else if (search.trim()) outline.addResults(groups, search.trim());
    else outline.addGroups(groups);
    const { items, queries } = outline;
    return { items, queries, current: itemAt(items, cursor ?? "") };
  },
);
