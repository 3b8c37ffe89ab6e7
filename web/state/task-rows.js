// The rows of the task list: the groups, the results of a search, or the tree around one task.
// Building them also tells which pages of /api/v1/tasks they need.

import { formatCount } from "../base/formatting.js";
import { memo } from "../base/memo.js";
import { frameMatches, needleOf } from "./search-matches.js";

/** @import { Blame } from "../analysis/blamed-frame.js" */
/** @import { TaskGroup, Tasks, TrackedTaskGroup } from "../analysis/task-groups.js" */
/** @import { WireTask } from "../model/api-types.js" */
/** @import { Frame } from "../model/frame.js" */

/**
 * @typedef {Omit<WireTask, "stack"> & {stack: Frame[], blame: Blame}} Task
 * @typedef {{pid?: number, name?: string, id?: number, group?: number, awaited_by?: number}} TaskFilter
 * @typedef {TaskFilter & {limit: number, offset: number}} TaskPageQuery
 */

/**
 * @typedef {object} TaskPage
 * @property {number} at when it was read, by the service's clock
 * @property {number} total
 * @property {number | null} next the offset of the page after
 * @property {TaskGroup[]} groups
 * @property {Task[]} tasks
 * @property {string | null} error
 */

/**
 * @typedef {object} TaskListState
 * @property {string} search
 * @property {{task: Task, at: number, from: string} | null} focus whose tree is shown, as it was
 *   when it was chosen, and the key of the row that led to it
 * @property {string | null} cursor the key of the row whose stack is shown
 * @property {ReadonlyMap<string, number>} open by a row's key: the offset of its page, or CLOSED
 */

/**
 * `page` is the key of the page that a row came from. `isOpen` is null if it has nothing to open.
 * @typedef {{key: string, depth: number, page: string | null}} TaskItemBase
 * @typedef {TaskItemBase & {type: "group", group: TaskGroup | TrackedTaskGroup, at: number | null,
 *   isOpen: boolean}} GroupItem
 * @typedef {TaskItemBase & {type: "task", task: Task, at: number, isOpen: boolean | null,
 *   isFocus: boolean, hasEnded: boolean}} TaskItem
 * @typedef {TaskItemBase & {type: "pager", text: string, owner: string, previous: number | null,
 *   next: number | null}} PagerItem
 * @typedef {TaskItemBase & {type: "note", text: string}} NoteItem
 * @typedef {GroupItem | TaskItem | PagerItem | NoteItem} TaskListItem
 */

export const CLOSED = -1;
const RESULTS = "results";
const PAGE_SIZE = 10;
const MAX_UNFOLDED = 3;
const MAX_AWAITERS = 6;

/** @type {TaskListState} */
export const DEFAULT_TASK_LIST = { search: "", focus: null, cursor: null, open: new Map() };

/** The key of a task's row, when its tree is the one shown. @param {Task} task */
export function focusKey({ pid, id }) {
  return `focus-${pid}-${id}`;
}

class TaskListBuilder {
  /** @type {TaskListItem[]} */
  items = [];
  /** By key. @type {Map<string, TaskPageQuery>} */
  queries = new Map();
  #taskPages;
  #open;
  #pid;

  /**
   * @param {ReadonlyMap<string, TaskPage>} taskPages @param {TaskListState["open"]} open
   * @param {number | undefined} pid the only process to search
   */
  constructor(taskPages, open, pid) {
    this.#pid = pid;
    this.#taskPages = taskPages;
    this.#open = open;
  }

  /** @param {TrackedTaskGroup[]} groups */
  addGroups(groups) {
    for (const group of groups) this.#addGroup(group.key, 0, group, {}, null);
  }

  /** @param {TrackedTaskGroup[]} groups @param {string} name */
  addResults(groups, name) {
    const needle = needleOf(name);
    const found = groups.filter(({ stack }) => stack.some((frame) => frameMatches(frame, needle)));
    const none =
      found.length > 0
        ? "No task has that name, but these have such a frame."
        : "No name or frame matches.";
    this.#addTasks(RESULTS, 0, { pid: this.#pid, name }, none);
    this.addGroups(found);
  }

  /** @param {NonNullable<TaskListState["focus"]>} focus */
  addTree({ task: chosen, at: chosenAt }) {
    const key = focusKey(chosen);
    const [pageKey, page] = this.#requirePage({ pid: chosen.pid, id: chosen.id });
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
    /** @param {number} id @returns {TaskListItem} */
    const awaiterItem = (id) => {
      seen.add(id);
      const [pageKey, page] = this.#requirePage({ pid: task.pid, id });
      const base = { key: `awaiter-${id}`, depth: 0, page: pageKey };
      if (page?.tasks[0]) return { ...base, ...leafOf(page.tasks[0], page) };
      return { ...base, type: "note", text: loadingNoteOf(page) ?? "Its awaiter has finished." };
    };

    const nearest = task.awaited_by.slice(0, MAX_AWAITERS).map(awaiterItem);
    const line = nearest.slice(0, 1);
    for (let top = line[0]; top?.type === "task"; top = line[0]) {
      const [id] = top.task.awaited_by;
      if (id === undefined) break;
      const base = { key: "above", depth: 0, page: null };
      if (seen.has(id)) line.unshift({ ...base, type: "note", text: "The waits form a cycle." });
      else if (line.length < MAX_AWAITERS) line.unshift(awaiterItem(id));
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
    const [pageKey, page] = this.#requirePage({ pid, awaited_by: id });
    if (!this.#isReady(owner, depth, pageKey, page)) return;
    let rest = page.total;
    const single = new Set();
    for (const group of page.groups) {
      const known = page.tasks.filter((task) => task.group === group.id).length;
      if (known === group.count && known <= MAX_UNFOLDED) single.add(group.id);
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
   * @param {string} key @param {number} depth @param {TaskGroup} group
   * @param {TaskFilter} filter @param {string | null} page null for a group from the stream
   */
  #addGroup(key, depth, group, filter, page) {
    const isOpen = this.#isOpen(key);
    const at = page === null ? null : (this.#taskPages.get(page)?.at ?? null);
    this.items.push({ key, depth, page, type: "group", group, at, isOpen });
    if (isOpen)
      this.#addTasks(
        key,
        depth + 1,
        { ...filter, pid: group.pid, group: group.id },
        "No task is here now.",
      );
  }

  /** @param {string} owner @param {number} depth @param {TaskFilter} filter @param {string} none */
  #addTasks(owner, depth, filter, none) {
    const offset = Math.max(0, this.#open.get(owner) ?? 0);
    const [pageKey, page] = this.#requirePage(filter, offset);
    const pager = { key: `${owner}/pager`, depth, page: pageKey, owner };
    if (!page || page.error) {
      const text = loadingNoteOf(page) ?? "";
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
   * @param {string} pageKey @param {TaskPage} page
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
   * Whether the page has loaded. If not, this adds a note that says why.
   * @param {string} owner @param {number} depth @param {string} pageKey
   * @param {TaskPage | undefined} page @returns {page is TaskPage}
   */
  #isReady(owner, depth, pageKey, page) {
    const note = loadingNoteOf(page);
    if (note) this.#addNote(owner, depth, pageKey, note);
    return !note;
  }

  /** @param {string} key */
  #isOpen(key) {
    return (this.#open.get(key) ?? CLOSED) !== CLOSED;
  }

  /** @param {TaskFilter} filter @returns {[key: string, page: TaskPage | undefined]} */
  #requirePage(filter, offset = 0) {
    const query = { ...filter, limit: PAGE_SIZE, offset };
    const key = JSON.stringify(query);
    this.queries.set(key, query);
    return [key, this.#taskPages.get(key)];
  }
}

/** @param {Task} task @param {TaskPage} page @returns {Omit<TaskItem, keyof TaskItemBase>} */
function leafOf(task, { at }) {
  return { type: "task", task, at, isOpen: null, isFocus: false, hasEnded: false };
}

/** @param {TaskPage | undefined} page */
function loadingNoteOf(page) {
  if (!page) return "Loading…";
  return page.error && `Could not load: ${page.error}`;
}

/**
 * A row's key starts with its parent's, so the cursor falls back on that when a task finishes.
 * @param {TaskListItem[]} items @param {string} cursor @returns {TaskListItem | undefined}
 */
function itemAt(items, cursor) {
  for (const path = cursor.split("/"); path.length > 0; path.pop()) {
    const wanted = path.join("/");
    const item = items.find(({ key }) => key === wanted);
    if (item) return item;
  }
  return items.find(({ type }) => type === "group" || type === "task") ?? items[0];
}

export const taskRowsOf = memo(
  /**
   * @param {Tasks} tasks @param {ReadonlyMap<string, TaskPage>} taskPages @param {TaskListState} taskList
   * @param {number | null} pid
   */
  ({ groups }, taskPages, { search, focus, cursor, open }, pid) => {
    const builder = new TaskListBuilder(taskPages, open, pid ?? undefined);
    if (focus) builder.addTree(focus);
    else if (search.trim()) builder.addResults(groups, search.trim());
    else builder.addGroups(groups);
    const { items, queries } = builder;
    return { items, queries, current: itemAt(items, cursor ?? "") };
  },
);
