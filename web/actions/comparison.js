// A comparison sets what is shown, whatever it becomes, against a baseline that stays put.

import { secondsOf } from "../model/query.js";
import { pinnedQuery } from "../state/store.js";

/** @import { Query } from "../model/query.js" */
/** @import { Store } from "../state/store.js" */
/** @import { QueryActions } from "./mode-window-filters.js" */

/** @param {Store} store @param {QueryActions} queries */
export function compareActions(store, queries) {
  /** @param {Partial<Query>} [change] how the baseline differs from what is shown */
  function keepAsBaseline(change = {}) {
    const { source, recording } = store.state;
    if (recording)
      store.update({
        baseline: { source, query: { ...pinnedQuery(store.state), ...change } },
        before: null,
      });
  }

  const endComparison = () => store.update({ baseline: null, before: null });

  /** With too short a history for that, the window's second half is set against its first. */
  function compareWithEarlier() {
    const { recording, timeline, source, query } = store.state;
    if (!recording || !source.isLive || query.call) return;
    const { from, to } = recording;
    const seconds = secondsOf(recording);
    const isFirst =
      timeline && typeof store.state.span === "number" && timeline.from > from - seconds / 2;
    const middle = Math.round(from + seconds / 2);
    if (!isFirst) keepAsBaseline({ range: { from: from - seconds, to: from } });
    else if (from < middle && middle < to) {
      keepAsBaseline({ range: { from, to: middle } });
      queries.rewind({ from: middle, to });
    }
  }

  return {
    keepAsBaseline,
    endComparison,
    compareWithEarlier,
    toggleComparison: () => (store.state.baseline ? endComparison() : compareWithEarlier()),

    /** @param {"second" | "operation"} per */
    setPer: (per) => store.update({ per }),
  };
}
