// What the timeline's columns add up to.

import { secondsOf } from "./query.js";

/** @import { Track, WireTimeline } from "./api-types.js" */
/** @import { TimeRange } from "./query.js" */

/** These are levels. The others are seconds within a column. */
const LEVELS = new Set(["rss", "threads", "tasks"]);

/** In the last column, some processes have yet to give their level. @param {WireTimeline} timeline @param {Track} track */
function seriesOf({ series }, track) {
  const values = series[track] ?? [];
  const [before, last] = values.slice(-2);
  return LEVELS.has(track) && before && last
    ? [...values.slice(0, -1), Math.max(before, last)]
    : values;
}

/** Each column's level, or its seconds a second. @param {WireTimeline} timeline @param {Track} track */
export function valuesOf(timeline, track) {
  const { edges } = timeline;
  return seriesOf(timeline, track).map((value, index) => {
    if (value === null || LEVELS.has(track)) return value;
    // The last column may be a moment wide, and one sample in it would tower over the rest.
    const width = edges[index + 1] - edges[index];
    return value / Math.max(width, (edges[index] - (edges[index - 1] ?? edges[index])) / 2, 1e-3);
  });
}

/**
 * Over a window: a level's last value, or else the mean. Null if nothing was measured.
 * @param {WireTimeline} timeline @param {Track} track @param {TimeRange} window
 */
export function valueIn(timeline, track, { from, to }) {
  const { edges } = timeline;
  let [sum, seconds] = [0, 0];
  /** @type {number | null} */
  let last = null;
  seriesOf(timeline, track).forEach((value, index) => {
    const column = { from: edges[index], to: edges[index + 1] };
    const overlap = Math.min(to, column.to) - Math.max(from, column.from);
    if (value === null || overlap <= 0) return;
    last = value;
    sum += (value * overlap) / secondsOf(column);
    seconds += overlap;
  });
  return last === null || LEVELS.has(track) ? last : sum / seconds;
}

/**
 * The window of that length which starts nearest to `from`, and lies within the bounds.
 * @param {number} from @param {number} seconds @param {TimeRange} bounds @returns {TimeRange}
 */
export function within(from, seconds, bounds) {
  const start = Math.max(bounds.from, Math.min(from, bounds.to - seconds));
  return { from: start, to: Math.min(bounds.to, start + seconds) };
}

const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

/** Round times to label, clear of both ends. @param {TimeRange} bounds @param {number} most */
export function ticksOf({ from, to }, most) {
  const least = (to - from) / Math.max(1, most);
  const step = STEPS.find((seconds) => seconds >= least) ?? least;
  const ticks = [];
  for (
    let time = Math.ceil((from + least / 3) / step) * step;
    time < to - least / 3;
    time += step
  ) {
    ticks.push(time);
  }
  return ticks;
}
