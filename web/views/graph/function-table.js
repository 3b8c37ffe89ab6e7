// The table of functions: self and total time, or in a comparison what each has gained.

import { changeOf } from "../../analysis/significant-change.js";
import { formatChange, formatPer, formatShare, formatWeight } from "../../base/formatting.js";
import { locationOf } from "../../model/frame.js";
import { viewOf } from "../../state/displayed-profile.js";
import { functionsOf } from "../../state/function-and-line-weights.js";
import { byId, make, makePressable, setText } from "../../widgets/dom-helpers.js";
import { VirtualList } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { View } from "../../state/displayed-profile.js" */
/** @import { FrameWeights } from "../../state/function-and-line-weights.js" */
/** @import { SortOrder, State, Store } from "../../state/store.js" */

const ROW_HEIGHT = 26;

/** With its title alone, and in a comparison. @type {[SortOrder["column"], string, string][]} */
const COLUMNS = [
  ["self", "Self", "Self change"],
  ["total", "Total", "Total change"],
  ["before", "", "Before"],
  ["after", "", "After"],
  ["name", "Function", "Function"],
];

/** @param {string} column @param {(Node | string)[]} children */
function cell(column, ...children) {
  const element = make("div", `of-${column}`, ...children);
  element.role = "gridcell";
  return element;
}

class WeightCell {
  #bar = make("span", "bar");
  #time = make("span", "");
  #share = make("span", "share");

  /** @param {string} column */
  constructor(column) {
    this.element = cell(column, this.#bar, this.#time, this.#share);
  }

  /** @param {number} weight of both sides @param {number} before @param {View} view */
  show(weight, before, { tree: { root }, comparison }) {
    if (comparison) {
      const { change, isSignificant } = changeOf(weight, before, comparison);
      const whole = Math.max(root.before, root.total - root.before);
      const trend = change > 0 ? "grew" : "shrank";
      this.#set(
        formatChange(change, comparison.per),
        "",
        Math.abs(change) / whole,
        isSignificant ? trend : "same",
      );
    } else {
      this.#set(
        formatWeight(weight),
        formatShare(weight / root.total),
        weight / root.total,
        weight ? "" : "same",
      );
    }
  }

  /** @param {string} time @param {string} share @param {number} length @param {string} trend */
  #set(time, share, length, trend) {
    setText(this.#time, time);
    setText(this.#share, share);
    this.#bar.style.width = `${Math.min(1, length) * 100}%`;
    this.element.dataset.trend = trend;
  }
}

class FunctionRow {
  #self = new WeightCell("self");
  #total = new WeightCell("total");
  #before = cell("before");
  #after = cell("after");
  #name = make("span", "row-name");
  #location = make("span", "row-where");
  callers = make("button", "", "Callers");
  #what = cell("name", this.#name, this.#location, this.callers);
  element = make(
    "div",
    "row function",
    this.#self.element,
    this.#total.element,
    this.#before,
    this.#after,
    this.#what,
  );
  setAction = makePressable(this.element);

  constructor() {
    this.element.role = "row";
    this.callers.tabIndex = -1; // a key does it
    this.callers.title = "Its callers and callees (x)";
  }

  /** @param {FrameWeights} row @param {View} view */
  show({ frame, self, selfBefore, total, before }, view) {
    const per = view.comparison?.per;
    this.#self.show(self, selfBefore, view);
    this.#total.show(total, before, view);
    setText(this.#before, per ? formatPer(before, per) : "");
    setText(this.#after, per ? formatPer(total - before, per) : "");
    setText(this.#name, frame.name);
    setText(this.#location, locationOf(frame));
    this.#what.dataset.kind = frame.kind;
    this.#what.title = `${frame.name}\n${locationOf(frame, frame.file)}`;
  }
}

export class FunctionsView {
  #store;
  #actions;
  #list;
  #heads;
  /** The key of the frame that the keyboard is on. */
  #cursor = "";

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    this.#heads = COLUMNS.map(([column, plain, compared]) => {
      const button = make("button", "");
      const head = make("div", `of-${column}`, button);
      head.role = "columnheader";
      button.onclick = () => actions.sortBy(column);
      byId("function-heads").append(head);
      return { column, plain, compared, button, head };
    });
    this.#list = new VirtualList(
      byId("functions"),
      () => new FunctionRow(),
      () => store.update({}),
      ROW_HEIGHT,
    );
    store.subscribe((state) => this.#render(state));
  }

  /** @param {number} step */
  move(step) {
    const from = this.#current();
    if (!from) return;
    const { frame } = this.#list.step(this.#rows(), from, step);
    this.#cursor = frame.key;
    if (this.#store.state.sourceLine) this.#actions.showSource(frame);
    this.#store.update({});
  }

  choose() {
    if (this.frame) this.#actions.showSource(this.frame);
  }

  /** The frame that the keyboard is on. */
  get frame() {
    return this.#current()?.frame;
  }

  #rows() {
    const { state } = this.#store;
    const view = viewOf(state);
    return view && state.shape === "table" ? functionsOf(view, state.sort, state.search) : [];
  }

  #current() {
    const rows = this.#rows();
    return rows.find(({ frame }) => frame.key === this.#cursor) ?? rows.at(0);
  }

  /** @param {State} state */
  #render(state) {
    const view = viewOf(state);
    const { element: table } = this.#list;
    table.hidden = state.shape !== "table" || !view?.tree.root.total;
    if (table.hidden || !view) return;
    table.classList.toggle("compared", view.comparison !== null);
    for (const { column, plain, compared, button, head } of this.#heads) {
      const isRising = state.sort.isReversed !== (column === "name");
      setText(button, view.comparison ? compared : plain);
      head.ariaSort = column === state.sort.column ? (isRising ? "ascending" : "descending") : null;
    }
    const rows = this.#rows();
    table.ariaRowCount = String(rows.length + 1);
    this.#list.render(rows, this.#current(), (row, tally, index) => {
      row.show(tally, view);
      row.element.id = `function-${index}`;
      row.element.ariaRowIndex = String(index + 2);
      row.setAction(({ target }) => {
        this.#cursor = tally.frame.key;
        if (target === row.callers) this.#actions.focusOn(tally.frame);
        else this.#actions.showSource(tally.frame);
      });
    });
  }
}
