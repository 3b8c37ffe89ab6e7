// One row of the task list: a group, a task, the way to another page, or a note.

import { blameText } from "../../analysis/blamed-frame.js";
import { formatAge, formatClock, formatCount, printable } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { make, makePlot, setText, setTitledText } from "../../widgets/dom-helpers.js";

/** @import { TaskGroup } from "../../analysis/task-groups.js" */
/** @import { GroupItem, TaskItem, TaskListItem } from "../../state/task-rows.js" */

const DEEPEST_INDENT = 8;
const STATES = /** @type {const} */ (["running", "ready", "suspended"]);

/** From zero up, so that a small wobble looks small. @param {readonly number[]} counts */
function sparkPath(counts) {
  const top = Math.max(1, ...counts);
  const points = counts.map((count, index) => `${index / (counts.length - 1)},${1 - count / top}`);
  return counts.length > 1 ? `M${points.join(" ")}` : "";
}

/** The most active state, and how many are in it unless all are. @param {TaskGroup} group */
function stateOf(group) {
  const state = STATES.find((name) => group[name] > 0);
  if (!state) return { state: "", text: "none now" };
  const isAll = group[state] === group.count;
  return { state, text: isAll ? state : `${formatCount(group[state])} ${state}` };
}

/** What tells a row from others of its name. Few greenlets have a name. @param {TaskListItem} item */
function asideOf(item) {
  if (item.type === "group") return item.group.blame.caller && `in ${item.group.blame.caller}`;
  if (item.type !== "task" || (item.task.name && item.task.kind !== "greenlet")) return "";
  return `0x${item.task.id.toString(16)}`;
}

/** @param {string} label @param {string} text */
function pagerButton(label, text) {
  const button = make("button", "", text);
  button.ariaLabel = button.title = label;
  button.tabIndex = -1; // the arrow keys turn the page
  return button;
}

export class TaskRow {
  twisty = make("span", "twisty");
  previous = pagerButton("Previous page", "‹");
  next = pagerButton("Next page", "›");
  #name = make("span", "row-name");
  #aside = make("span", "row-aside");
  #growth = make("span", "growth");
  #spark = makePlot(1, 1, ["spark"]);
  #count = make("strong", "count");
  #where = make("span", "row-where");
  #state = make("span", "row-state");
  #age = make("span", "row-age");
  #top = make(
    "div",
    "",
    this.#name,
    this.#aside,
    this.#growth,
    this.#spark.svg,
    this.#count,
    this.previous,
    this.next,
  );
  #bottom = make("div", "", this.#where, this.#state, this.#age);
  element = make("div", "row pair task", this.twisty, this.#top, this.#bottom);

  #draw = memo((/** @type {readonly number[]} */ counts) => this.#spark.draw(sparkPath(counts)));

  constructor() {
    this.element.role = "treeitem";
  }

  /** @param {TaskListItem} item @param {number} now @param {boolean} namesProcess */
  show(item, now, namesProcess) {
    const { element } = this;
    const { type, depth } = item;
    const isOpen = "isOpen" in item ? item.isOpen : null;

    element.dataset.type = type;
    element.ariaLevel = String(depth + 1);
    element.ariaExpanded = isOpen === null ? null : String(isOpen);
    element.ariaSelected = String(type === "task" && item.isFocus);
    element.style.setProperty("--depth", String(Math.min(depth, DEEPEST_INDENT)));
    this.#bottom.hidden = "text" in item;
    this.previous.hidden = this.next.hidden = type !== "pager";
    const pid = namesProcess && type === "group" && item.group.pid;
    setText(this.#aside, [asideOf(item), pid].filter(Boolean).join(" · "));
    this.#showTrend(type === "group" ? item.group : null);
    if (type === "group") this.#showGroup(item, now);
    else if (type === "task") this.#showTask(item);
    else this.#showTop(item.text, "", false);
    if (type === "pager") {
      this.previous.disabled = item.previous === null;
      this.next.disabled = item.next === null;
    }
  }

  /** @param {GroupItem} item @param {number} now */
  #showGroup({ group, at }, now) {
    const { blame, count, since } = group;
    const { state, text } = stateOf(group);
    this.#showTop(blame.name, formatCount(count), count === 0);
    this.#showBottom(blame.location, state, text);
    this.#state.title = STATES.map((name) => `${formatCount(group[name])} ${name}`).join(", ");
    setText(this.#age, count > 0 ? formatAge((at ?? now) - since) : "");
    this.#age.title = `The longest here, since ${formatClock(since)}`;
  }

  /** @param {TaskItem} item */
  #showTask({ task, at, hasEnded }) {
    const { name, kind, blame, state, since, awaits } = task;
    const waits = awaits > 0 && !hasEnded ? `awaits ${formatCount(awaits)}` : "";
    this.#showTop(name || kind, waits, hasEnded);
    this.#showBottom(blameText(blame), hasEnded ? "" : state, hasEnded ? "finished" : state);
    this.#state.title = "";
    setText(this.#age, hasEnded ? "" : formatAge(at - since));
    this.#age.title = `Since ${formatClock(since)}`;
  }

  /** @param {GroupItem["group"] | null} group */
  #showTrend(group) {
    const { history, leak } = group && "history" in group ? group : {};
    this.element.classList.toggle("growing", leak !== undefined);
    setText(this.#growth, leak ? "growing" : "");
    this.#growth.title = printable(leak?.figure ?? "");
    this.#spark.svg.toggleAttribute("hidden", !history);
    if (history) this.#draw(history.counts);
  }

  /** @param {string} name @param {string} count @param {boolean} isGone */
  #showTop(name, count, isGone) {
    setTitledText(this.#name, name);
    setText(this.#count, count);
    this.element.classList.toggle("gone", isGone);
  }

  /** @param {string} where @param {string} state @param {string} text */
  #showBottom(where, state, text) {
    setTitledText(this.#where, where);
    this.#state.dataset.state = state;
    setText(this.#state, text);
  }
}
