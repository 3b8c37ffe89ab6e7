// Each thread's states over time, in an order that holds still, and what they say about the GIL.

import { STATES, compareThreads, threadIdentity } from "../model/thread.js";

/** @import { Series, WireLane, WireLanes } from "../model/api-types.js" */
/** @typedef {WireLane & {key: string}} Lane */

/**
 * @typedef {Omit<WireLanes, "lanes"> & {lanes: Lane[], rest: Record<Series, number>}} LaneChart
 *   `rest` has the totals of the threads that are omitted
 */

/** Shares of the window that part the busy threads from the light ones and the idle. */
const TIERS = [0.1, 0.005];

/** In microseconds, and never 0. @param {{from: number, to: number}} window */
export function lengthOf({ from, to }) {
  return Math.max(1, (to - from) * 1e6);
}

/** @param {Record<Series, number>} totals */
export function wallOf(totals) {
  return STATES.reduce((sum, state) => sum + totals[state], 0);
}

/** @param {WireLane} lane @returns {Lane} */
function laneOf(lane) {
  return { ...lane, ...threadIdentity(lane) };
}

/**
 * The server's ranking changes with every reply, so the lanes go by tier, and then by name.
 * @param {WireLanes} reply
 * @param {WireLane[]} chosen lanes from another reply that were omitted from this one
 * @returns {LaneChart}
 */
export function chartOf(reply, chosen = []) {
  const tierOf = (/** @type {Lane} */ { totals }) => {
    const busy = Math.max(totals.running + totals.gil_wait, totals.holds_gil) / lengthOf(reply);
    return TIERS.filter((least) => busy < least).length;
  };
  const ranked = reply.lanes
    .map(laneOf)
    .sort((a, b) => tierOf(a) - tierOf(b) || +a.exited - +b.exited || compareThreads(a, b));
  const lanes = [...chosen.map(laneOf), ...ranked];
  const rest = { ...reply.totals };
  for (const { totals } of lanes) {
    for (const state of STATES) rest[state] = Math.max(0, rest[state] - totals[state]);
  }
  return { ...reply, lanes, rest, omitted: Math.max(0, reply.omitted - chosen.length) };
}

/**
 * A lane of another reply, on the columns of this one. Inner edges stay put between replies.
 * @param {WireLane} lane @param {number[]} own its edges @param {number[]} edges
 * @returns {WireLane}
 */
export function onEdges(lane, own, edges) {
  const sources = edges.slice(1).map((end, index) => {
    const middle = (edges[index] + end) / 2;
    return own.findIndex((edge) => edge > middle) - 1;
  });
  const moved = Object.entries(lane.columns).map(([series, cells]) => [
    series,
    sources.map((source) => cells[source] ?? 0),
  ]);
  return { ...lane, columns: Object.fromEntries(moved) };
}

/**
 * Null if no GIL was held or waited for, as on a free-threaded build.
 * @param {LaneChart} chart
 */
export function gilOf(chart) {
  const { running, gil_wait: waited, holds_gil: held } = chart.totals;
  if (held + waited === 0) return null;
  const waitShare = waited / Math.max(1, waited + running);
  /** @param {Series} series */
  const most = (series) => {
    const [first] = [...chart.lanes].sort((a, b) => b.totals[series] - a.totals[series]);
    return first?.totals[series] ? first : null;
  };
  return {
    waited,
    waitShare,
    heldShare: Math.min(1, held / lengthOf(chart)),
    holder: most("holds_gil"),
  };
}
