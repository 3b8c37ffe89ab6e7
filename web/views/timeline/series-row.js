// One series of the timeline: its name, its value and its outline.

import { formatBytes, formatCount, formatShare } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { valueIn, valuesOf } from "../../model/timeline-series.js";
import { make, makePlot, setText } from "../../widgets/dom-helpers.js";

/** @import { Track, WireTimeline } from "../../model/api-types.js" */
/** @import { TimeRange } from "../../model/query.js" */

/**
 * `least` is the lowest value that the top of the plot stands for, so that little looks little.
 * @type {Record<Track, [label: string, help: string, format: (value: number) => string, least: number]>}
 */
export const TRACKS = {
  cpu: ["CPU", "100% is one core", formatShare, 0.25],
  rss: [
    "Memory",
    "Resident, in all processes. Click for what it is, or drag over a rise.",
    formatBytes,
    1,
  ],
  throttled: ["Throttled", "Held back by the container's CPU quota", formatShare, 0.25],
  gil_wait: ["GIL wait", "100% is one thread waiting all the time", formatShare, 0.5],
  gc: ["GC", "Time in the garbage collector", formatShare, 0.1],
  loop_blocked: ["Loop blocked", "Time with an event loop blocked", formatShare, 0.5],
  threads: ["Threads", "In all processes", formatCount, 4],
  tasks: ["Tasks", "asyncio tasks and greenlets", formatCount, 4],
};

/** The size of a plot, in its own units. */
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

  /** @param {Track} track @param {() => void} [onClick] of its name */
  constructor(track, onClick) {
    const [label, help] = TRACKS[track];
    this.#track = track;
    const name = make(
      onClick ? "button" : "span",
      onClick ? "track-name link" : "track-name",
      label,
    );
    name.onclick = onClick ?? null;
    name.title = help;
    this.element = make("div", "track", name, this.#value, this.#plot.svg);
    this.element.dataset.track = track;
  }

  #draw = memo((/** @type {WireTimeline} */ timeline) => {
    const values = valuesOf(timeline, this.#track);
    const peak = values.map(Number).reduce((most, value) => Math.max(most, value), 0);
    const [, , , least] = TRACKS[this.#track];
    const top = Math.max(least, peak);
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
    const [, , format] = TRACKS[this.#track];
    setText(this.#value, value === null ? "–" : format(value));
    this.#draw(timeline);
  }
}
