// The operations of the window, and the slowest calls of the one that the cursor is on.

import {
  formatClock,
  formatCount,
  formatRate,
  formatSeconds,
  printable,
} from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { operationLabel, operationOf, secondsOf } from "../../model/query.js";
import { paneOf } from "../../state/store.js";
import { byId, make, makePressable, setText, showItems } from "../../widgets/dom-helpers.js";
import { VirtualList, markOption } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { WireCall, WireOperation, WireOperations } from "../../model/api-types.js" */
/** @import { State, Store } from "../../state/store.js" */

/** @type {Record<string, (row: WireOperation) => number>} */
const ORDERS = {
  cpu: (row) => row.cpu,
  p50: (row) => row.p50,
  p99: (row) => row.p99,
  count: (row) => row.count,
  name: () => 0,
};

const sorted = memo(
  /** @param {WireOperations | null} table @param {string} order */
  (table, order) =>
    [...(table?.operations ?? [])].sort(
      (a, b) => ORDERS[order](b) - ORDERS[order](a) || a.name.localeCompare(b.name),
    ),
);

class OperationRow {
  #name = make("span", "row-name");
  #slower = make("span", "growth");
  #rate = make("span", "row-age");
  #figures = make("span", "row-where");
  #bar = make("span", "");
  element = make(
    "div",
    "row pair",
    make("div", "", this.#name, this.#slower, this.#rate),
    make("div", "", this.#figures, make("span", "meter", this.#bar)),
  );
  setAction = makePressable(this.element);

  /** @param {WireOperation} row @param {number} seconds @param {number} cpu of them all @param {boolean} isSlower */
  show({ name, count, p50, p99, cpu: own }, seconds, cpu, isSlower) {
    setText(this.#name, printable(name));
    this.#name.title = printable(name);
    setText(this.#slower, isSlower ? "slower" : "");
    setText(
      this.#rate,
      count > 0 ? `${formatCount(count)} · ${formatRate(count / seconds)}` : "none ended",
    );
    const latency = count > 0 ? `p50 ${formatSeconds(p50)} · p99 ${formatSeconds(p99)} · ` : "";
    setText(this.#figures, `${latency}CPU ${formatSeconds(own)}`);
    this.#figures.title = this.#figures.textContent ?? "";
    this.#bar.style.width = `${cpu && (100 * own) / cpu}%`;
  }
}

class CallRow {
  #length = make("strong", "");
  #ongoing = make("span", "ongoing");
  #when = make("span", "muted");
  button = make("button", "", this.#length, this.#ongoing, this.#when);
  element = make("li", "", this.button);
  setAction = makePressable(this.button);

  /** @param {WireCall} call */
  show({ seconds, ongoing, start, pid }) {
    setText(this.#length, formatSeconds(seconds));
    setText(this.#ongoing, ongoing ? "ongoing" : "");
    setText(this.#when, `${formatClock(start)} · pid ${pid}`);
  }
}

/** @param {State} state */
function noteOf({ operations, operationsError, source, query }) {
  if (operationsError) return `Could not load the operations: ${operationsError}`;
  if (!operations) return "Loading…";
  if (operations.operations.length > 0) return "";
  if (!source.isLive && query.pid !== null)
    return "A saved profile counts operations over all processes only.";
  return (
    "No operation in this window. Wrap your app in liveflame.WSGIMiddleware or ASGIMiddleware, " +
    'or a job in liveflame.operation("name"), to see each route\'s latency and slowest calls.'
  );
}

export class OperationsView {
  #order = byId("operation-order", HTMLSelectElement);
  #store;
  #actions;
  #list;
  /** @type {CallRow[]} */
  #calls = [];
  /** The name of the operation that the keyboard is on. @type {string | null} */
  #cursor = null;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    const redraw = () => store.update({});
    this.#list = new VirtualList(byId("operations"), () => new OperationRow(), redraw);
    this.#order.onchange = redraw;
    byId("operation-baseline").onclick = () => {
      const name = this.#current()?.name;
      if (name !== undefined) actions.keepAsBaseline({ label: operationLabel(name), call: null });
    };
    store.subscribe((state) => this.#render(state));
  }

  /** @param {number} step */
  move(step) {
    const from = this.#current();
    if (from) this.#cursor = this.#list.step(this.#rows(), from, step).name;
    this.#store.update({});
  }

  choose(row = this.#current()) {
    if (!row) return;
    this.#cursor = row.name;
    this.#actions.toggleLabel(operationLabel(row.name));
  }

  /** Filters by what is typed in the field of labels. */
  filterByLabel() {
    const field = byId("label", HTMLInputElement);
    const label = field.value.trim();
    field.setCustomValidity(
      /^[^:]+:/.test(label) ? "" : "Write a label as key:value, such as tenant:acme.",
    );
    field.oninput = () => field.setCustomValidity("");
    if (!field.reportValidity()) return;
    this.#actions.filter({ label, call: null });
    field.value = "";
  }

  #rows() {
    return sorted(this.#store.state.operations, this.#order.value);
  }

  #current() {
    const wanted = this.#cursor ?? operationOf(this.#store.state.query);
    return this.#rows().find(({ name }) => name === wanted) ?? this.#rows().at(0);
  }

  /** @param {State} state */
  #render(state) {
    const { operations, query, slowdowns, source } = state;
    if (paneOf(state) !== "operations") {
      this.#cursor = null;
      return;
    }
    const [rows, current] = [this.#rows(), this.#current()];
    const cpu = rows.reduce((sum, row) => sum + row.cpu, 0);
    setText(byId("operations-none"), noteOf(state));
    byId("operation-detail").hidden = this.#list.element.hidden = !current;
    this.#list.render(rows, current, (row, operation, index) => {
      const { name } = operation;
      row.show(
        operation,
        operations ? secondsOf(operations) : 1,
        cpu,
        slowdowns.some((slower) => slower.name === name),
      );
      markOption(row.element, "operation", index, rows.length, name === operationOf(query));
      row.setAction(() => this.choose(operation));
    });
    if (!current) return;
    setText(byId("calls-owner"), printable(current.name));
    showItems(
      byId("calls"),
      this.#calls,
      current.slowest,
      () => new CallRow(),
      (row, call) => {
        row.show(call);
        row.button.disabled = !source.isLive;
        row.button.title = source.isLive
          ? "Open this call as its own flame graph"
          : "A saved profile has no single calls";
        row.button.ariaPressed = String(String(call.id) === query.call?.id);
        row.setAction(() =>
          this.#actions.showCall({
            id: String(call.id),
            name: current.name,
            isOngoing: call.ongoing,
          }),
        );
      },
    );
  }
}
