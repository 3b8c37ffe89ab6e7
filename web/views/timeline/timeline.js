// The service over time, with its findings. Dragging over it chooses a window.

import { formatClock, formatCount, formatSeconds } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { overlaps, secondsOf } from "../../model/query.js";
import { ticksOf } from "../../model/timeline-series.js";
import { byId, make, makePlot, setText } from "../../widgets/dom-helpers.js";
import { TRACKS, TrackRow, WIDTH, across } from "./series-row.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Finding } from "../../analysis/finding-groups.js" */
/** @import { Track, WireTimeline } from "../../model/api-types.js" */
/** @import { TimeRange } from "../../model/query.js" */
/** @import { State, Store } from "../../state/store.js" */

const SHORTEST_DRAG = 4;
const PIXELS_PER_TICK = 75;
const NARROWEST_MARK = 4;
/** How far from a mark, in pixels, the pointer still counts as on it. */
const REACH = 4;

/** @type {WireTimeline} */
const NO_TIMELINE = { from: 0, to: 0, edges: [], series: {} };

/** @param {HTMLElement} band @param {TimeRange | null | undefined} range @param {TimeRange} bounds */
function placeBand(band, range, bounds) {
  const [left, right] = range ? [across(range.from, bounds), across(range.to, bounds)] : [0, 0];
  band.hidden = right <= left;
  band.style.left = `${left * 100}%`;
  band.style.right = `${(1 - right) * 100}%`;
}

export class TimelineView {
  #brush = byId("brush");
  #rows;
  #marks = makePlot(WIDTH, 1, ["warnings", "faults"]);
  #store;
  /** In the window's coordinates. @type {{x: number, y: number} | null} */
  #pointer = null;
  /** The time scale holds still during a drag. @type {{x: number, timeline: WireTimeline, isBaseline: boolean, isOnMemory: boolean} | null} */
  #drag = null;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    const brush = this.#brush;
    const memory = new TrackRow("rss", () => actions.showPane("memory"));
    this.#rows = /** @type {Track[]} */ (Object.keys(TRACKS)).map((track) =>
      track === "rss" ? memory : new TrackRow(track),
    );
    byId("finding-track").append(this.#marks.svg);
    byId("tracks").append(...this.#rows.map(({ element }) => element));

    /** @param {PointerEvent | null} event */
    const point = (event) => {
      this.#pointer = event && { x: event.clientX, y: event.clientY };
      store.redraw();
    };
    brush.onpointermove = point;
    brush.onpointerleave = () => point(null);
    brush.onpointercancel = () => (this.#drag = null);
    brush.onpointerdown = (event) => {
      const { timeline } = store.state;
      if (event.button !== 0 || !timeline) return;
      brush.setPointerCapture(event.pointerId);
      const { top, bottom } = memory.element.getBoundingClientRect();
      const isOnMemory = top <= event.clientY && event.clientY < bottom;
      this.#drag = { x: event.clientX, timeline, isBaseline: event.shiftKey, isOnMemory };
      point(event);
    };
    brush.onpointerup = (event) => {
      if (!this.#drag) return;
      point(event);
      const [range, finding] = [this.#dragged(), this.#hoveredFinding()];
      if (range && this.#drag.isBaseline) actions.keepAsBaseline({ range, call: null });
      else if (range && this.#drag.isOnMemory) actions.showHeap(range);
      else if (range) actions.rewind(range);
      else if (finding) actions.showFinding(finding);
      else if (this.#drag.isOnMemory) actions.showPane("memory");
      this.#drag = null;
    };
    new ResizeObserver(store.redraw).observe(brush);
    store.subscribe((state) => this.#render(state));
  }

  get #timeline() {
    return this.#drag?.timeline ?? this.#store.state.timeline ?? NO_TIMELINE;
  }

  /** @param {number} x */
  #timeAt(x) {
    const { left, right } = this.#brush.getBoundingClientRect();
    return this.#timeline.from + across(x, { from: left, to: right }) * secondsOf(this.#timeline);
  }

  /** @returns {TimeRange | null} */
  #dragged() {
    if (!this.#drag || !this.#pointer || !this.#store.state.source.isLive) return null;
    const ends = [this.#drag.x, this.#pointer.x].sort((a, b) => a - b);
    const [from, to] = ends.map((x) => this.#timeAt(x));
    return ends[1] - ends[0] >= SHORTEST_DRAG && to > from ? { from, to } : null;
  }

  /** The shortest finding under the pointer, or else a long one would cover all others. */
  #hoveredFinding() {
    if (!this.#pointer || this.#pointer.y > byId("finding-track").getBoundingClientRect().bottom)
      return undefined;
    const { x } = this.#pointer;
    const reach = { from: this.#timeAt(x - REACH), to: this.#timeAt(x + REACH) };
    return this.#store.state.findings.rows
      .filter((row) => overlaps(row, reach))
      .sort((a, b) => a.seconds - b.seconds)[0];
  }

  /** @returns {TimeRange | null} */
  #hoveredColumn() {
    if (!this.#pointer) return null;
    const { edges } = this.#timeline;
    const time = this.#timeAt(this.#pointer.x);
    const end = edges.findIndex((edge, index) => index > 0 && edge >= time);
    return end > 0 ? { from: edges[end - 1], to: edges[end] } : null;
  }

  #drawMarks = memo(
    /** @param {Finding[]} findings @param {WireTimeline} timeline */
    (findings, timeline) => {
      const markOf = (/** @type {Finding} */ { start, seconds }) => {
        const left = Math.min(WIDTH - NARROWEST_MARK, across(start, timeline) * WIDTH);
        const right = Math.max(left + NARROWEST_MARK, across(start + seconds, timeline) * WIDTH);
        return `M${left.toFixed(1)} 0H${right.toFixed(1)}V1H${left.toFixed(1)}z`;
      };
      const shown = findings.filter((row) => overlaps(row, timeline));
      const groups = [shown.filter((row) => row.isWarning), shown.filter((row) => !row.isWarning)];
      this.#marks.draw(...groups.map((rows) => rows.map(markOf).join("")));
    },
  );

  #drawAxis = memo(
    /** @param {WireTimeline} timeline @param {number} most */
    (timeline, most) => {
      const ticks = ticksOf(timeline, most).map((time) => {
        const tick = make("span", "", formatClock(time));
        tick.style.left = `${across(time, timeline) * 100}%`;
        return tick;
      });
      byId("axis").replaceChildren(...ticks);
    },
  );

  /** @param {State} state */
  #render({ timelineError, recording, query, baseline, findings, source }) {
    const timeline = this.#timeline;
    const isAbsent = !source.isLive && timeline.edges.length === 0;
    byId("timeline-body").hidden = isAbsent;
    if (isAbsent) return;
    const dragged = this.#dragged();
    const column = this.#hoveredColumn();
    const finding = this.#hoveredFinding();
    const window = query.range ?? recording ?? timeline;
    const read = dragged ?? column ?? window;
    for (const row of this.#rows) row.show(timeline, read);
    const count = findings.rows.filter((row) => overlaps(row, read)).length;
    setText(byId("finding-count"), formatCount(count));
    this.#drawMarks(findings.rows, timeline);
    this.#drawAxis(timeline, Math.floor(this.#brush.clientWidth / PIXELS_PER_TICK));

    const isBaseline = this.#drag?.isBaseline;
    const kept = baseline?.source === source ? baseline.query.range : null;
    placeBand(byId("band-window"), (!isBaseline && dragged) || window, timeline);
    placeBand(byId("band-baseline"), (isBaseline && dragged) || kept, timeline);
    placeBand(byId("band-hover"), dragged ? null : column, timeline);
    const hint = source.isLive ? "Drag to rewind" : "";
    const reading = dragged
      ? formatSeconds(secondsOf(dragged))
      : column && formatClock(column.from);
    setText(byId("timeline-reading"), reading ?? hint);
    setText(
      byId("timeline-note"),
      timelineError ? `Could not load the timeline: ${timelineError}` : "",
    );
    this.#brush.classList.toggle("on-mark", finding !== undefined && !dragged);
    this.#brush.classList.toggle("fixed", !source.isLive);
    this.#brush.title = finding ? `${finding.title}: ${finding.summary}` : "";
  }
}
