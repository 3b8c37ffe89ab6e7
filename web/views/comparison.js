// The ways to start a comparison, and the bar that says what is set against what.

import { formatWindow, printable } from "../format.js";
import { operationOf } from "../state/query.js";
import { viewOf } from "../state/view.js";
import { stateLabel } from "../words.js";
import { byId, radioGroup, setText } from "./dom.js";

/** @import { Actions } from "../actions/index.js" */
/** @import { Source } from "../client/source.js" */
/** @import { Query, Range } from "../state/query.js" */
/** @import { Store } from "../state/store.js" */

/** @param {Source} source @param {Query} query @param {Range | null | undefined} window */
function describe(source, query, window) {
  const { pid, thread, state, label, call } = query;
  const parts = [
    source.name,
    call && "one call",
    label && printable(operationOf(query) ?? label),
    pid && `pid ${pid}`,
    thread?.name,
    state && stateLabel(state),
    source.isLive && window && formatWindow(window.from, window.to),
  ];
  return parts.filter(Boolean).join(" · ");
}

/** @param {Store} store @param {Actions} actions */
export function mountComparison(store, actions) {
  const earlier = byId("compare-earlier", HTMLButtonElement);
  const perOperation = byId("per-operation", HTMLInputElement);
  const setPer = radioGroup("per", (per) => actions.setPer(per === "operation" ? per : "second"));
  earlier.onclick = actions.compareWithEarlier;
  byId("compare-keep").onclick = () => actions.keepAsBaseline();
  byId("compare-swap").onclick = actions.swapSides;
  byId("compare-end").onclick = actions.endComparison;

  store.subscribe((state) => {
    const { baseline, before, source, query, recording } = state;
    byId("compare", HTMLButtonElement).disabled = !recording;
    earlier.disabled = !source.isLive || query.call !== null;
    byId("comparison").hidden = !baseline;
    document.body.classList.toggle("comparing", baseline !== null);
    if (!baseline) return;
    const comparison = viewOf(state)?.comparison;
    const sides = {
      "compare-before": describe(
        baseline.source,
        baseline.query,
        before?.recording ?? baseline.query.range,
      ),
      "compare-after": describe(source, query, recording),
    };
    for (const [id, text] of Object.entries(sides)) {
      setText(byId(id), text);
      byId(id).title = text;
    }
    setPer(comparison?.per ?? state.per);
    perOperation.disabled = !comparison?.canCount;
    const isEmpty = comparison?.baseline.tree.root.total === 0;
    setText(
      byId("compare-note"),
      isEmpty ? "The baseline has no time in this mode, so everything counts as new." : "",
    );
  });
}
