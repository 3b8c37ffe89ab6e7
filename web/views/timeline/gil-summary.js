// The GIL in words: who has it now, and what it has cost over the window.

import { gilOf, lengthOf } from "../../analysis/thread-lanes.js";
import { formatAge, formatCount, formatShare, formatWeight } from "../../base/formatting.js";
import { spansProcesses } from "../../base/lists.js";
import { findingsIn } from "../../state/finding-rows.js";
import { listTimeOf, showsLanes } from "../../state/store.js";
import { byId, setText } from "../../widgets/dom-helpers.js";

/** @import { LaneChart } from "../../analysis/thread-lanes.js" */
/** @import { Thread } from "../../model/thread.js" */
/** @import { Store } from "../../state/store.js" */

/** Threads that take turns wait for less, so a longer wait is worth showing. */
const LONG_WAIT_SECONDS = 1;

/** @param {Thread[]} threads @param {number} now */
function describeWaiters(threads, now) {
  const waiters = threads.filter(({ state }) => state === "gil_wait");
  if (waiters.length === 0) return "";
  const longest = waiters.reduce((most, { since }) => Math.max(most, now - since), 0);
  const soFar = longest >= LONG_WAIT_SECONDS ? `, up to ${formatAge(longest)} so far` : "";
  const wait = waiters.length === 1 ? "thread waits" : "threads wait";
  return `${formatCount(waiters.length)} ${wait} for it${soFar}`;
}

/** @param {LaneChart} chart @param {NonNullable<ReturnType<typeof gilOf>>} gil */
function describeWindow(chart, { waited, waitShare, heldShare, holder }) {
  const waits = waited
    ? `Threads waited ${formatWeight(waited)} for the GIL: ` +
      `${formatShare(waitShare)} of the time that they wanted to run.`
    : "No thread waited for the GIL.";
  if (!holder) return waits;
  const share = formatShare(Math.min(1, holder.totals.holds_gil / lengthOf(chart)));
  // Each process has a GIL of its own.
  if (spansProcesses(chart.lanes)) {
    return `${waits} Its longest holder was ${holder.name} in pid ${holder.pid} (${share} of the window).`;
  }
  const held = `It was held for ${formatShare(heldShare)} of the window`;
  return `${waits} ${held}, most by ${holder.name} (${share}).`;
}

/** @param {Store} store */
export function mountGilSummary(store) {
  const verdict = byId("gil-verdict");
  /** The last service in which a thread held a GIL. A free-threaded one never does. */
  let pidWithGil = 0;
  store.subscribe((state) => {
    const { threads, chart, connection, status } = state;
    const holders = threads.filter(({ holdsGil }) => holdsGil);
    if (holders.length > 0) pidWithGil = status?.pid ?? 0;
    const namesProcess = spansProcesses(threads);
    const who = holders.map(({ name, pid }) => (namesProcess ? `${name} (${pid})` : name));
    const verb = holders.length > 1 ? "hold their GILs" : "holds the GIL";
    byId("gil-now").hidden = pidWithGil !== status?.pid || connection.kind !== "open";
    setText(byId("gil-hold"), holders.length > 0 ? verb : "No thread holds the GIL");
    setText(byId("gil-holder"), who.join(", "));
    setText(byId("gil-waiters"), describeWaiters(threads, listTimeOf(state)));

    const gil = chart && showsLanes(state) ? gilOf(chart) : null;
    byId("lanes").classList.toggle("no-gil", !gil);
    const isContended = gil && findingsIn(state, "gil_contention", chart).length > 0;
    setText(verdict, isContended ? "The GIL is contended." : "");
    setText(byId("gil-window"), chart && gil ? describeWindow(chart, gil) : "");
  });
}
