// The ways to start a comparison, and the bar that says what is set against what.

import { formatAge, formatWindow, printable } from "../../base/formatting.js";
import { operationOf, secondsOf } from "../../model/query.js";
import { stateLabel } from "../../model/thread.js";
import { displayedOf } from "../../state/displayed-profile.js";
import { byId, radioGroup, setLongText, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Query, TimeRange } from "../../model/query.js" */
/** @import { DataSource } from "../../state/data-source.js" */
/** @import { Recording, Store } from "../../state/store.js" */

/** @param {DataSource} source @param {Query} query @param {TimeRange | null | undefined} window */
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

/** @param {Recording} baseline */
function noteOf(baseline) {
  const { sampled, tree, mode } = baseline;
  if (sampled === 0) return "Nothing was sampled in the baseline, so there is nothing to compare.";
  if (tree.weighted().length === 0)
    return `The baseline has no ${mode.noun}, so everything counts as new.`;
  const isPart = sampled && sampled < secondsOf(baseline) - 1;
  return isPart
    ? `Sampling was on for ${formatAge(sampled)} of the baseline, and only that counts.`
    : "";
}

/** @param {Store} store @param {Actions} actions */
export function mountComparison(store, actions) {
  const earlier = byId("compare-earlier", HTMLButtonElement);
  const showPer = radioGroup("per", actions.setPer);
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
    const comparison = displayedOf(state)?.comparison;
    const earlierWindow = before?.recording ?? baseline.query.range;
    setLongText(byId("compare-before"), describe(baseline.source, baseline.query, earlierWindow));
    setLongText(byId("compare-after"), describe(source, query, recording));
    const help = "Needs operations on both sides, and no filter by thread or state";
    const perOperation = {
      value: "operation",
      label: "Per operation",
      help,
      isDisabled: !comparison?.canCount,
    };
    showPer([{ value: "second", label: "Per second" }, perOperation], comparison?.per ?? state.per);
    byId("per").hidden = comparison?.per === "window";
    setText(byId("compare-note"), before ? noteOf(before.recording) : "");
  });
}
