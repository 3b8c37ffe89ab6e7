// One series of the timeline: its name, its value and its outline.

import { formatBytes, formatCount, formatShare } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { valueIn, valuesOf } from "../../model/timeline-series.js";
import { make, makePlot, setText } from "../../widgets/dom-helpers.js";

/** @import { Track, WireTimeline } from "../../model/api-types.js" */
/** @import { TimeRange } from "../../model/query.js" */

/**
 * @typedef {object} SeriesStyle
 * @property {string} label
 * @property {string} help
 * @property {(value: number) => string} format
 * @property {number} least what the top stands for at least, so that little looks little
 */

/** @type {Record<Track, SeriesStyle>} */
export const TRACKS = {
  cpu: { label: "CPU", help: "100% is one core", format: formatShare, least: 0.25 },
  throttled: {
    label: "Throttled",
    help: "Held back by the container's CPU quota",
    format: formatShare,
    least: 0.25,
  },
  gil_wait: {
    label: "GIL wait",
    help: "100% is one thread waiting all the time",
    format: formatShare,
    least: 0.5,
  },
  gc: { label: "GC", help: "Time in the garbage collector", format: formatShare, least: 0.1 },
  loop_blocked: {
    label: "Loop blocked",
    help: "Time with an event loop blocked",
    format: formatShare,
    least: 0.5,
  },
  rss: { label: "Memory", help: "Resident, in all processes", format: formatBytes, least: 1 },
  threads: { label: "Threads", help: "In all processes", format: formatCount, least: 4 },
  tasks: { label: "Tasks", help: "asyncio tasks and greenlets", format: formatCount, least: 4 },
};

/** Of a plot, in its own units. */
export const WIDTH = 1000;
const HEIGHT = 100;

/** From 0 at the left to 1 at the right. @param {number} time @param {TimeRange} bounds */
export function across(time, { from, to }) {
  return Math.max(0, Math.min(1, (time - from) / (to - from) || 0));
}

export class TrackRow {
  #track;
  #value = make("span", "track-value");
  #plot = makePlot(WIDTH, HEIGHT, ["area", "edge"]);

  /** @param {Track} track */
  constructor(track) {
    const { label, help } = TRACKS[track];
    this.#track = track;
    const name = make("span", "track-name", label);
    name.title = help;
    this.element = make("div", "track", name, this.#value, this.#plot.svg);
    this.element.dataset.track = track;
  }

  #draw = memo((/** @type {WireTimeline} */ timeline) => {
    const values = valuesOf(timeline, this.#track);
    const peak = values.reduce(
      (/** @type {number} */ most, value) => Math.max(most, value ?? 0),
      0,
    );
    const top = Math.max(TRACKS[this.#track].least, peak);
    const edges = timeline.edges.map((edge) => (across(edge, timeline) * WIDTH).toFixed(1));
    let [area, edge] = ["", ""];
    values.forEach((value, index) => {
      if (!value) return;
      const [left, right] = [edges[index], edges[index + 1]];
      const y = (HEIGHT * (1 - value / top)).toFixed(1);
      area += `M${left} ${y}H${right}V${HEIGHT}H${left}z`;
      edge += `${values[index - 1] ? "V" : `M${left} `}${y}H${right}`;
    });
    this.#plot.draw(area, edge);
    // Most programs have no quota, and many no event loop.
    this.element.hidden = peak === 0 && ["throttled", "tasks"].includes(this.#track);
  });

  /** @param {WireTimeline} timeline @param {TimeRange} window whose value is written */
  show(timeline, window) {
    const value = valueIn(timeline, this.#track, window);
    setText(this.#value, value === null ? "–" : TRACKS[this.#track].format(value));
    this.#draw(timeline);
  }
}
