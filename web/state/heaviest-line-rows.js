// The rows of the page's top right: the heaviest lines of the user's code, or those that grew.

import { blamedFrame } from "../analysis/blamed-frame.js";
import { isIdleTask } from "../analysis/idle-tasks.js";
import { formatBytes, formatChange, formatShare } from "../base/formatting.js";
import { displayedOf } from "./displayed-profile.js";
import { grownLines, heaviestLines } from "./function-and-line-weights.js";
import { modeOf } from "./store.js";

/** @import { Frame } from "../model/frame.js" */
/** @import { Profile } from "./displayed-profile.js" */
/** @import { State } from "./store.js" */

/**
 * @typedef {object} HeavyLineRow
 * @property {Frame} frame
 * @property {string} figure
 * @property {number} share the length of its bar, of 1
 * @property {Frame[]} [stack] of the tasks, if this is where they wait
 */

const ROWS = { few: 4, many: 12 };
/** Fewer tasks than this, on average, are no queue. */
const MIN_WAITING = 2;

/** @param {State} state */
export function rankedRowCount({ ranksMore }) {
  return ranksMore ? ROWS.many : ROWS.few;
}

/** Memory is read in bytes, and time as a share. @param {number} weight @param {Profile} profile */
export function figureOfWeight(weight, { tree, mode }) {
  const share = weight / tree.root.total;
  return { share, figure: mode.unit === "bytes" ? formatBytes(weight) : formatShare(share) };
}

/**
 * A wait for a slow call uses no CPU, so it would be missing from the page as it opens.
 * @param {State} state @returns {HeavyLineRow[]}
 */
function busiestWait({ tasks, query, status, connection }) {
  const { mode, range, thread, state, label, call } = query;
  if (mode !== "cpu" || range || thread || state || label || call) return [];
  if (!status?.sampling || connection.kind !== "open") return [];
  /** Workers share their lines. @type {Map<string, {frame: Frame, stack: Frame[], mean: number}>} */
  const waits = new Map();
  for (const { stack, history, leak } of tasks.groups) {
    const frame = blamedFrame(stack);
    if (frame?.kind !== "own" || !history.hasTurnover) continue;
    if (!leak && isIdleTask(stack, history.mean, true)) continue;
    const mean = history.mean + (waits.get(frame.key)?.mean ?? 0);
    waits.set(frame.key, { frame, stack, mean });
  }
  const [most] = [...waits.values()].sort((a, b) => b.mean - a.mean);
  if (!most || most.mean < MIN_WAITING) return [];
  return [
    { frame: most.frame, stack: most.stack, figure: `${Math.round(most.mean)} waiting`, share: 0 },
  ];
}

/** @param {State} state @returns {{title: string, rows: HeavyLineRow[], none: string}} */
export function heavyLineRowsOf(state) {
  const displayed = displayedOf(state);
  const mode = displayed?.profile.mode ?? modeOf(state);
  const time = mode?.noun ?? "time";
  const does = mode?.unit === "bytes" ? "has" : mode?.name === "contention" ? "causes" : "spends";
  const ownTitle = `Where your code ${does} ${time}`;
  const count = rankedRowCount(state);
  if (!displayed) return { title: ownTitle, rows: [], none: "" };
  const { profile, comparison } = displayed;
  if (comparison) {
    const grown = grownLines(displayed).slice(0, count);
    const rows = grown.map(({ frame, weight }) => ({
      frame,
      figure: formatChange(weight, comparison),
      share: weight / grown[0].weight,
    }));
    return {
      title: `What grew in ${time}`,
      rows,
      none: "Nothing grew by more than sampling could explain.",
    };
  }
  const { lines, isOwn } = heaviestLines(profile);
  const waits = state.lineFilter ? [] : busiestWait(state);
  const rows = lines
    .slice(0, count - waits.length)
    .map(({ frame, weight }) => ({ frame, ...figureOfWeight(weight, profile) }));
  const title = isOwn ? ownTitle : `Where ${time} goes (little is in your code)`;
  return { title, rows: [...rows, ...waits], none: `No line has any ${time} here.` };
}
