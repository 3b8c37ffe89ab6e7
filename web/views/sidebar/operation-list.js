// The operations of the window, and the slowest calls of the one that the cursor is on.

import {
  formatAge,
  formatClock,
  formatCount,
  formatRate,
  formatSeconds,
  printable,
} from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { operationLabel, operationOf, secondsOf } from "../../model/query.js";
import { findingsIn } from "../../state/finding-rows.js";
import { paneOf } from "../../state/store.js";
import { byId, make, makeRows, onPress, setText } from "../../widgets/dom-helpers.js";
import { TwoLineRow } from "../../widgets/two-line-row.js";
import { CursorList } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { WireCall, WireOperation, WireOperations, WireQuery } from "../../model/api-types.js" */
/** @import { State, Store } from "../../state/store.js" */

/** @type {Record<string, (row: WireOperation) => number>} */
const ORDERS = {
  cpu: (row) => row.cpu,
  p50: (row) => row.p50,
  p99: (row) => row.p99,
  count: (row) => row.count,
  name: () => 0,
};

const MIN_HUNG_SECONDS = 2;

/** The length of a call that goes on, if that is far beyond those that end; else 0. @param {WireOperation} operation */
function hungFor({ slowest, p50 }) {
  const seconds = Math.max(
    0,
    ...slowest.filter(({ ongoing }) => ongoing).map((call) => call.seconds),
  );
  return seconds >= Math.max(MIN_HUNG_SECONDS, 2 * p50) ? seconds : 0;
}

/** A hung route uses no CPU and ends no call, so every order but by name would put it last. */
const sorted = memo(
  /** @param {WireOperations | null} table @param {string} order */
  (table, order) =>
    [...(table?.operations ?? [])].sort(
      (a, b) =>
        (order === "name" ? 0 : hungFor(b) - hungFor(a)) ||
        ORDERS[order](b) - ORDERS[order](a) ||
        a.name.localeCompare(b.name),
    ),
);

/** @param {TwoLineRow} row @param {WireOperation} operation @param {number} allCpu @param {State} state */
function showOperation(row, operation, allCpu, state) {
  const { name, count, p50, p99, cpu } = operation;
  const { operations } = state;
  const hung = hungFor(operation);
  const isSlower = findingsIn(state, "turned_slow", operations).some((it) => it.operation === name);
  const rate = count / (operations ? secondsOf(operations) : 1);
  const latency = count > 0 ? `p50 ${formatSeconds(p50)} · p99 ${formatSeconds(p99)} · ` : "";
  row.aside.className = "growth";
  row.state.className = "row-age";
  row.show({
    name: printable(name),
    aside: hung ? `running for ${formatAge(hung)}` : isSlower ? "slower" : "",
    state: count > 0 ? `${formatCount(count)} · ${formatRate(rate)}` : "none ended",
    detail: `${latency}CPU ${formatSeconds(cpu)}`,
    share: allCpu && cpu / allCpu,
  });
}

class CallRow {
  #length = make("strong", "");
  #ongoing = make("span", "ongoing");
  #when = make("span", "muted");
  button = make("button", "", this.#length, this.#ongoing, this.#when);
  #trace = make("code", "trace");
  element = make("li", "", this.button, this.#trace);

  /** @param {WireCall} call */
  show({ seconds, ongoing, start, pid, trace_id: trace }) {
    setText(this.#trace, trace ? `trace ${printable(trace)}` : "");
    setText(this.#length, formatSeconds(seconds));
    setText(this.#ongoing, ongoing ? "ongoing" : "");
    setText(this.#when, `${formatClock(start)} · pid ${pid}`);
  }
}

class QueryRow {
  #figures = make("strong", "");
  #text = make("span", "");
  element = make("li", "query", this.#figures, this.#text);

  /** @param {WireQuery} query @param {number} calls of its operation */
  show({ text, count, seconds }, calls) {
    const each = count / calls;
    const times = each < 9.95 ? Number(each.toFixed(1)) || "<0.1" : formatCount(each);
    setText(this.#figures, `${times}× · ${formatSeconds(seconds / calls)}`);
    setText(this.#text, printable(text));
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
    "No operation in this window. The requests and jobs of the common frameworks are found by " +
    'themselves. Wrap any other work in liveflame.operation("name").'
  );
}

/** Filters by what is typed in the field of labels. @param {Actions} actions */
export function filterByTypedLabel(actions) {
  const field = byId("label", HTMLInputElement);
  const label = field.value.trim();
  field.setCustomValidity(
    /^[^:]+:/.test(label) ? "" : "Write a label as key:value, such as tenant:acme.",
  );
  field.oninput = () => field.setCustomValidity("");
  if (!field.reportValidity()) return;
  actions.filter({ label, call: null });
  field.value = "";
}

/** Returns the list, for the keys. @param {Store} store @param {Actions} actions */
export function mountOperationList(store, actions) {
  const order = byId("operation-order", HTMLSelectElement);
  const showCalls = makeRows(byId("calls"), () => new CallRow());
  const showQueries = makeRows(byId("queries"), () => new QueryRow());
  const list = new CursorList("operations", store, () => new TwoLineRow(), {
    items: ({ operations }) => sorted(operations, order.value),
    keyOf: ({ name }) => name,
    selected: ({ query }) => operationOf(query),
    onChoose: ({ name }) => actions.toggleLabel(operationLabel(name)),
  });
  order.onchange = store.redraw;
  byId("operation-baseline").onclick = () =>
    list.current &&
    actions.keepAsBaseline({ label: operationLabel(list.current.name), call: null });

  store.subscribe((state) => {
    if (paneOf(state) !== "operations") {
      list.cursor = null;
      return;
    }
    const { items, current } = list;
    const cpu = items.reduce((sum, row) => sum + row.cpu, 0);
    setText(byId("operations-none"), noteOf(state));
    byId("operation-detail").hidden = list.element.hidden = !current;
    list.show((row, operation) => showOperation(row, operation, cpu, state));
    if (!current) return;
    const { name } = current;
    const { isLive } = state.source;
    setText(byId("calls-owner"), printable(name));
    const { queries = [], count } = current;
    byId("operation-queries").hidden = queries.length === 0;
    showQueries(queries, (row, query) => row.show(query, Math.max(1, count)));
    showCalls(current.slowest, (row, call) => {
      const id = String(call.id);
      row.show(call);
      row.button.disabled = !isLive;
      row.button.title = isLive
        ? "Open this call as its own flame graph"
        : "A saved profile has no single calls";
      row.button.ariaPressed = String(id === state.query.call?.id);
      onPress(row.button, () => actions.showCall({ id, name, isOngoing: call.ongoing }));
    });
  });
  return list;
}
