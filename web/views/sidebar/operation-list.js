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
import { byId, make, makeRows, onPress, setText } from "../../widgets/dom-helpers.js";
import { TwoLineRow } from "../../widgets/two-line-row.js";
import { CursorList } from "../../widgets/virtual-list.js";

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

/** @param {TwoLineRow} row @param {WireOperation} operation @param {number} allCpu @param {State} state */
function showOperation(row, { name, count, p50, p99, cpu }, allCpu, { operations, slowdowns }) {
  const rate = count / (operations ? secondsOf(operations) : 1);
  const latency = count > 0 ? `p50 ${formatSeconds(p50)} · p99 ${formatSeconds(p99)} · ` : "";
  row.aside.className = "growth";
  row.state.className = "row-age";
  row.show({
    name: printable(name),
    aside: slowdowns.some((slower) => slower.name === name) ? "slower" : "",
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
  element = make("li", "", this.button);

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
