// The table of functions: self and total time, or in a comparison what each has gained.

import { changeOf } from "../../analysis/significant-change.js";
import { formatChange, formatPer, formatShare, formatWeight } from "../../base/formatting.js";
import { fullNameOf, locationOf } from "../../model/frame.js";
import { displayedOf } from "../../state/displayed-profile.js";
import { functionsOf } from "../../state/function-and-line-weights.js";
import { byId, make, onPress, setBar, setText } from "../../widgets/dom-helpers.js";
import { CursorList } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { DisplayedProfile } from "../../state/displayed-profile.js" */
/** @import { FrameWeights } from "../../state/function-and-line-weights.js" */
/** @import { SortOrder, State, Store } from "../../state/store.js" */

/** Each column, its title, and its title in a comparison. @type {[SortOrder["column"], string, string][]} */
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
  #weight = make("span", "");
  #share = make("span", "share");

  /** @param {string} column */
  constructor(column) {
    this.element = cell(column, this.#bar, this.#weight, this.#share);
  }

  /** @param {number} weight of both sides @param {number} before @param {DisplayedProfile} displayed */
  show(weight, before, { tree: { root }, comparison, profile }) {
    const { change = weight, isSignificant = weight > 0 } = comparison
      ? changeOf(weight, before, comparison)
      : {};
    const share = Math.abs(change) / Math.max(root.before, root.total - root.before);
    const trend = !comparison ? "" : change > 0 ? "grew" : "shrank";
    setText(
      this.#weight,
      comparison ? formatChange(change, comparison) : formatWeight(weight, profile.mode.unit),
    );
    setText(this.#share, comparison ? "" : formatShare(share));
    setBar(this.#bar, share);
    this.element.dataset.trend = isSignificant ? trend : "same";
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
  element = make("div", "row function", this.#self.element, this.#total.element);

  constructor() {
    this.element.append(this.#before, this.#after, this.#what);
    this.element.role = "row";
    this.callers.tabIndex = -1; // the key x does the same
    this.callers.title = "Its callers and callees (x)";
  }

  /** @param {FrameWeights} row @param {DisplayedProfile} displayed */
  show({ frame, self, selfBefore, total, before }, displayed) {
    const { comparison } = displayed;
    this.#self.show(self, selfBefore, displayed);
    this.#total.show(total, before, displayed);
    setText(this.#before, comparison ? formatPer(before, comparison) : "");
    setText(this.#after, comparison ? formatPer(total - before, comparison) : "");
    setText(this.#name, frame.name);
    setText(this.#location, locationOf(frame));
    this.#what.dataset.kind = frame.kind;
    this.#what.title = fullNameOf(frame);
  }
}

/** The name of the function whose source is open, or that the graph is zoomed to. @param {State} state */
function chosenFunctionOf({ sourceLine, zoom, recording }) {
  const frames = sourceLine ? (recording?.tree.frames ?? []) : [];
  const open = frames.find(
    ({ path, line }) => path === sourceLine?.path && line === sourceLine.line,
  );
  return (open ?? zoom.at(-1))?.name;
}

/** Returns the list, for the keys. @param {Store} store @param {Actions} actions */
export function mountFunctionTable(store, actions) {
  const heads = COLUMNS.map(([column, plain, compared]) => {
    const button = make("button", "");
    const head = byId("function-heads").appendChild(make("div", `of-${column}`, button));
    head.role = "columnheader";
    button.onclick = () => actions.sortBy(column);
    return { column, plain, compared, button, head };
  });
  const list = new CursorList("functions", store, () => new FunctionRow(), {
    items(state) {
      const displayed = displayedOf(state);
      const { shape, sort, search } = state;
      return displayed && shape === "table" ? functionsOf(displayed, sort, search) : [];
    },
    keyOf: ({ frame }) => frame.key,
    onChoose: ({ frame }) => actions.showSource(frame),
    onMove: ({ frame }) => store.state.sourceLine && actions.showSource(frame),
    height: 26,
  });

  let { zoom } = store.state;
  store.subscribe((state) => {
    const displayed = displayedOf(state);
    const { element: table } = list;
    table.hidden = state.shape !== "table" || !displayed?.tree.root.total;
    if (table.hidden || !displayed) return;
    table.classList.toggle("compared", displayed.comparison !== null);
    for (const { column, plain, compared, button, head } of heads) {
      const isRising = state.sort.isReversed !== (column === "name");
      setText(button, displayed.comparison ? compared : plain);
      head.ariaSort = column === state.sort.column ? (isRising ? "ascending" : "descending") : null;
    }
    table.ariaRowCount = String(list.items.length + 1);
    // Lines, My code and a reload each make the rows anew.
    if (!list.items.some(({ frame }) => frame.key === list.cursor) || state.zoom !== zoom) {
      const name = chosenFunctionOf(state);
      list.cursor = list.items.find(({ frame }) => frame.name === name)?.frame.key ?? null;
      zoom = state.zoom;
    }
    list.show((row, weights, index) => {
      row.show(weights, displayed);
      row.element.ariaRowIndex = String(index + 2);
      onPress(row.element, ({ target }) =>
        target === row.callers ? actions.focusOn(weights.frame) : list.choose(weights),
      );
    });
  });
  return list;
}
