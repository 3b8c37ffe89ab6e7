// One thread's lane: its states stacked in each column, and under them its hold on the GIL.

import { lengthOf } from "../../analysis/thread-lanes.js";
import { formatShare, formatWeight } from "../../base/formatting.js";
import { spansProcesses } from "../../base/lists.js";
import { STATES, stateLabel } from "../../model/thread.js";
import { make, makeGilBadge, makePlot, setText } from "../../widgets/dom-helpers.js";

/** @import { Lane, LaneChart } from "../../analysis/thread-lanes.js" */
/** @import { Series } from "../../model/api-types.js" */

const WIDTH = 1000;
const STATES_HEIGHT = 13;
const HEIGHT = 19;
const GIL_HEIGHT = 5;
const SERIES = /** @type {const} */ ([...STATES, "holds_gil"]);
const FIGURES = /** @type {const} */ (["running", "holds_gil", "gil_wait"]);

/** The outline of each series, as a path. @param {Lane} lane @param {LaneChart} chart */
function outlines({ columns }, { edges, from, to }) {
  const paths = new Map(SERIES.map((series) => [series, ""]));
  const across = edges.map((edge) => (((edge - from) / (to - from)) * WIDTH).toFixed(1));
  for (let index = 0; index + 1 < edges.length; index++) {
    const timeIn = (/** @type {Series} */ series) => columns[series]?.[index] ?? 0;
    /** @param {Series} series @param {number} top @param {number} height */
    const box = (series, top, height) => {
      if (height <= 0) return;
      const start = `M${across[index]} ${top.toFixed(2)}`;
      const sides = `H${across[index + 1]}v${height.toFixed(2)}H${across[index]}z`;
      paths.set(series, paths.get(series) + start + sides);
    };
    // Time is booked where it was sampled, so a column can hold a little more than its width.
    const wall = STATES.reduce((sum, state) => sum + timeIn(state), 0);
    const whole = Math.max(wall, lengthOf({ from: edges[index], to: edges[index + 1] }));
    let top = STATES_HEIGHT;
    for (const state of STATES) {
      const height = (timeIn(state) / whole) * STATES_HEIGHT;
      top -= height;
      box(state, top, height);
    }
    box("holds_gil", HEIGHT - GIL_HEIGHT, Math.min(1, timeIn("holds_gil") / whole) * GIL_HEIGHT);
  }
  return paths;
}

/** @param {Lane} lane */
function describe({ name, id, exited, totals }) {
  const times = SERIES.filter((series) => totals[series] > 0).map(
    (series) => `${stateLabel(series)} ${formatWeight(totals[series])}`,
  );
  return [`${name} · ${id}${exited ? " · ended" : ""}`, ...times].join("\n");
}

export class LaneRow {
  #name = make("span", "row-name");
  #process = make("span", "muted");
  #gil = makeGilBadge();
  #plot = makePlot(WIDTH, HEIGHT, SERIES);
  #figures = FIGURES.map((series) => make("span", `lane-figure of-${series}`));
  /** @type {Lane | null} */
  #shown = null;
  element = make(
    "div",
    "row lane",
    make("span", "lane-name", this.#name, this.#process, this.#gil),
    this.#plot.svg,
    ...this.#figures,
  );

  constructor() {
    this.#plot.paths.forEach((path, index) => (path.dataset.series = SERIES[index]));
  }

  /** @param {Lane} lane @param {LaneChart} chart @param {boolean} holdsGil now */
  show(lane, chart, holdsGil) {
    this.#gil.hidden = !holdsGil;
    if (lane === this.#shown) return;
    this.#shown = lane;
    this.element.title = this.element.ariaLabel = describe(lane);
    this.element.classList.toggle("ended", lane.exited);
    setText(this.#name, lane.name);
    setText(this.#process, spansProcesses(chart.lanes) ? String(lane.pid) : "");
    this.#plot.draw(...outlines(lane, chart).values());
    FIGURES.forEach((series, index) => {
      const share = Math.min(1, lane.totals[series] / lengthOf(chart));
      setText(this.#figures[index], share >= 0.01 ? formatShare(share) : share ? "<1%" : "–");
      this.#figures[index].classList.toggle("large", share >= 0.1);
    });
  }
}
