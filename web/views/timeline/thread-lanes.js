// The drawer under the graph: a lane for each thread, and the states to filter by.

import { wallOf } from "../../analysis/thread-lanes.js";
import { formatClock, formatCount, formatShare, formatWeight } from "../../base/formatting.js";
import { STATES, stateLabel } from "../../model/thread.js";
import { showsLanes } from "../../state/store.js";
import { byId, make, setText } from "../../widgets/dom-helpers.js";
import { VirtualList, markOption } from "../../widgets/virtual-list.js";
import { LaneRow } from "./lane-row.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { LaneChart } from "../../analysis/thread-lanes.js" */
/** @import { State, Store } from "../../state/store.js" */

const ROW_HEIGHT = 24;

/** What has no lane. @param {State} state */
function noteOf({ chart, chartError }) {
  if (chartError) return `Could not load the lanes: ${chartError}`;
  if (!chart) return "Loading";
  const { lanes, omitted, rest } = chart;
  if (omitted === 0) return lanes.length > 0 ? "" : "No thread was sampled in this window.";
  const [most] = [...STATES].sort((a, b) => rest[b] - rest[a]);
  const share = formatShare(rest[most] / Math.max(1, wallOf(rest)));
  const who = `${formatCount(omitted)} more ${omitted === 1 ? "thread" : "threads"}`;
  const what = `none busier than these: ${share} ${stateLabel(most)}`;
  return `${who}, ${what}. Choose one in the thread list for its lane.`;
}

export class LanesView {
  #store;
  #actions;
  #list;
  #filters;
  /** The key of the lane that the keyboard is on. */
  #cursor = "";

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    const redraw = () => store.update({});
    this.#list = new VirtualList(byId("lane-list"), () => new LaneRow(), redraw, ROW_HEIGHT);
    byId("lanes-toggle").onclick = actions.toggleLanes;
    this.#filters = STATES.map((state) => {
      const time = make("span", "muted");
      const button = make("button", "", stateLabel(state), time);
      button.dataset.series = state;
      button.title = "Show only this state in the graph";
      button.onclick = () => actions.toggleState(state);
      byId("lane-states").append(button);
      return { state, button, time };
    });
    store.subscribe((state) => this.#render(state));
  }

  /** @param {number} step */
  move(step) {
    const lanes = this.#store.state.chart?.lanes ?? [];
    const from = this.#current();
    if (!from) return;
    const lane = this.#list.step(lanes, from, step);
    this.#cursor = lane.key;
    if (lane.exited) this.#store.update({});
    else this.#actions.inspect(lane);
  }

  choose() {
    const lane = this.#current();
    if (lane) this.#actions.toggleThread(lane);
  }

  #current() {
    const lanes = this.#store.state.chart?.lanes ?? [];
    return lanes.find(({ key }) => key === this.#cursor) ?? lanes.at(0);
  }

  /** @param {State} state */
  #render(state) {
    const { chart, query } = state;
    const isOpen = showsLanes(state);
    byId("lanes").hidden = !state.source.isLive;
    byId("lanes-toggle").ariaExpanded = String(isOpen);
    byId("lanes-body").hidden = !isOpen;
    byId("timeline").classList.toggle("with-lanes", isOpen);
    if (!isOpen) return;
    setText(byId("lanes-note"), noteOf(state));
    byId("lane-heads").hidden = !chart?.lanes.length;
    for (const { state: name, button, time } of this.#filters) {
      const weight = chart?.totals[name] ?? 0;
      button.hidden = weight === 0 && name !== query.state;
      button.ariaPressed = String(name === query.state);
      setText(time, formatWeight(weight));
    }
    if (chart) this.#renderLanes(chart, state);
  }

  /** @param {LaneChart} chart @param {State} state */
  #renderLanes(chart, { query, threads }) {
    const { lanes, from, to } = chart;
    const holders = new Set(threads.filter(({ holdsGil }) => holdsGil).map(({ key }) => key));
    [...byId("lane-axis").children].forEach((tick, index, { length }) => {
      const time = from + ((to - from) * index) / (length - 1);
      if (tick instanceof HTMLElement) setText(tick, formatClock(time));
    });
    this.#list.render(lanes, this.#current(), (row, lane, index) => {
      const { element } = row;
      row.show(lane, chart, !lane.exited && holders.has(lane.key));
      markOption(element, "lane", index, lanes.length, lane.key === query.thread?.key);
      element.onclick = () => {
        this.#cursor = lane.key;
        this.#actions.toggleThread(lane);
      };
    });
  }
}
