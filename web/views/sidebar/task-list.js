// The task list, and below it the await chain of the row that the cursor is on.

import { formatClock, formatCount } from "../../base/formatting.js";
import { spansProcesses } from "../../base/lists.js";
import { loadTaskPages } from "../../client/task-page-loader.js";
import { listTimeOf, paneOf } from "../../state/store.js";
import { CLOSED, focusKey, taskRowsOf } from "../../state/task-rows.js";
import { byId, onPress, setText, setValue } from "../../widgets/dom-helpers.js";
import { makeStackList } from "../../widgets/stack-list.js";
import { VirtualList } from "../../widgets/virtual-list.js";
import { TaskRow } from "./task-row.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */
/** @import { TaskItem, TaskListItem } from "../../state/task-rows.js" */

/** @param {State} state */
function taskRowsIn({ tasks, taskPages, taskList, query }) {
  return taskRowsOf(tasks, taskPages, taskList, query.pid);
}

/**
 * What the list leaves out, or shows of another moment than the rest of the page.
 * @param {State} state
 */
function listNotes({ tasks, status, taskPages, frozenAt }) {
  const { omitted } = tasks;
  const notes = [omitted > 0 && `${formatCount(omitted)} more are left out.`, status?.tasks_note];
  const readAt = Math.max(...[...taskPages.values()].map(({ at }) => at));
  if (frozenAt !== null && readAt > frozenAt) {
    notes.push(`Single tasks were read at ${formatClock(readAt)}, after the freeze.`);
  }
  return notes.filter(Boolean).join("\n");
}

export class TasksView {
  #search = byId("task-search", HTMLInputElement);
  #showChain;
  #list;
  #store;
  #actions;
  #wantPages;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    this.#wantPages = loadTaskPages(store);
    this.#list = new VirtualList("tasks", store, () => new TaskRow());
    this.#showChain = makeStackList(byId("chain"), actions.showFrame);
    this.#search.oninput = () => this.search(this.#search.value);
    byId("task-back").onclick = () => this.back();
    store.subscribe((state) => this.#render(state));
  }

  /** @param {string} search */
  search(search) {
    this.#actions.updateTaskList({ search, focus: null, cursor: null, open: new Map() });
    this.#list.element.scrollTop = 0;
  }

  /** @param {number} step */
  move(step) {
    const { items, current } = taskRowsIn(this.#store.state);
    if (current)
      this.#actions.updateTaskList({ cursor: this.#list.step(items, current, step).key });
  }

  /** Opens or closes the row, or turns its page. @param {-1 | 1} way */
  turn(way, item = taskRowsIn(this.#store.state).current) {
    if (!item || item.type === "note") return;
    if (item.type === "pager") {
      const offset = way > 0 ? item.next : item.previous;
      if (offset !== null) this.#setOpen(item.owner, offset, item.key);
    } else if (item.isOpen === way < 0) {
      this.#setOpen(item.key, way > 0 ? 0 : CLOSED, item.key);
    }
  }

  /** Shows a task's tree, or opens or closes a group. */
  choose(item = taskRowsIn(this.#store.state).current) {
    if (item?.type === "task" && !item.isFocus) this.#showTree(item);
    else if (item) this.#toggle(item);
  }

  /** Leaves the tree, or else the search. */
  back() {
    const { focus, search } = this.#store.state.taskList;
    if (focus) {
      this.#actions.updateTaskList({ focus: null, cursor: focus.from });
      const { items, current } = taskRowsIn(this.#store.state);
      if (current) this.#list.step(items, current, 0);
    } else if (search) {
      this.search("");
    }
    this.#list.element.focus();
  }

  /** @param {TaskListItem} item */
  #toggle(item) {
    this.#actions.updateTaskList({ cursor: item.key });
    if ("isOpen" in item) this.turn(item.isOpen ? -1 : 1, item);
  }

  /** @param {TaskItem} item */
  #showTree({ task, at, key }) {
    const from = this.#store.state.taskList.focus?.from ?? key;
    this.#actions.updateTaskList({ focus: { task, at, from }, cursor: focusKey(task) });
    this.#list.element.scrollTop = 0;
  }

  /** @param {string} key @param {number} offset @param {string} cursor */
  #setOpen(key, offset, cursor) {
    const open = new Map(this.#store.state.taskList.open).set(key, offset);
    this.#actions.updateTaskList({ open, cursor });
  }

  /** @param {TaskRow} row @param {TaskListItem} item */
  #handleClicks(row, item) {
    onPress(row.element, ({ target }) => {
      if (target === row.previous) this.turn(-1, item);
      else if (target === row.next) this.turn(1, item);
      else if (target === row.twisty && "isOpen" in item && item.isOpen !== null)
        this.#toggle(item);
      else this.choose(item);
      this.#list.element.focus();
    });
  }

  /** @param {State} state */
  #render(state) {
    const { taskList } = state;
    const { items, queries, current } = taskRowsIn(state);
    if (paneOf(state) !== "tasks") {
      this.#wantPages(queries, new Set());
      return;
    }
    setValue(this.#search, taskList.search);
    this.#search.hidden = taskList.focus !== null;
    byId("task-tree-title").hidden = taskList.focus === null;
    setText(byId("task-notes"), listNotes(state));
    byId("tasks-none").hidden = items.length > 0;
    this.#list.element.hidden = byId("task-detail").hidden = items.length === 0;
    const namesProcess = spansProcesses(state.tasks.groups);
    const inSight = this.#list.render(items, current, (row, item) => {
      row.show(item, listTimeOf(state), namesProcess);
      this.#handleClicks(row, item);
    });
    this.#wantPages(queries, new Set(inSight.flatMap(({ page }) => page ?? [])));

    const shown =
      current?.type === "task" ? current.task : current?.type === "group" ? current.group : null;
    const name = shown && ("name" in shown ? shown.name : shown.blame.name);
    setText(byId("chain-title"), shown?.kind === "greenlet" ? "Greenlet stack" : "Await chain");
    setText(byId("chain-owner"), name ?? "");
    this.#showChain(shown?.stack);
    const filter = byId("task-filter", HTMLButtonElement);
    filter.disabled = !shown?.stack.length;
    filter.onclick = () => shown && this.#actions.filterByWait(shown.stack);
  }
}
