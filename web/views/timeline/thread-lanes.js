// The drawer under the graph: a lane for each thread, and the states to filter by.

import { wallOf } from "../../analysis/thread-lanes.js";
import { formatClock, formatCount, formatShare, formatWeight } from "../../base/formatting.js";
import { secondsOf } from "../../model/query.js";
import { STATES, stateLabel } from "../../model/thread.js";
import { showsLanes } from "../../state/store.js";
import { byId, make, setText } from "../../widgets/dom-helpers.js";
import { CursorList } from "../../widgets/virtual-list.js";
import { LaneRow } from "./lane-row.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */

/** Says what has no lane. @param {State} state */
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

/** Returns the list, for the keys. @param {Store} store @param {Actions} actions */
export function mountThreadLanes(store, actions) {
  const list = new CursorList("lane-list", store, () => new LaneRow(), {
    items: ({ chart }) => chart?.lanes ?? [],
    keyOf: ({ key }) => key,
    selected: ({ query }) => query.thread?.key,
    onChoose: actions.toggleThread,
    onMove: (lane) => lane.exited || actions.inspect(lane),
    height: 24,
  });
  byId("lanes-toggle").onclick = actions.toggleLanes;
  const filters = STATES.map((name) => {
    const time = make("span", "muted");
    const button = byId("lane-states").appendChild(make("button", "", stateLabel(name), time));
    button.dataset.series = name;
    button.title = "Show only this state in the graph";
    button.onclick = () => actions.toggleState(name);
    return { name, button, time };
  });

  store.subscribe((state) => {
    const { chart, query, threads } = state;
    const isOpen = showsLanes(state);
    byId("lanes").hidden = !state.source.isLive;
    byId("lanes-toggle").ariaExpanded = String(isOpen);
    byId("lanes-body").hidden = !isOpen;
    if (!isOpen) return;
    setText(byId("lanes-note"), noteOf(state));
    byId("lane-heads").hidden = !chart?.lanes.length;
    for (const { name, button, time } of filters) {
      const weight = chart?.totals[name] ?? 0;
      button.hidden = weight === 0 && name !== query.state;
      button.ariaPressed = String(name === query.state);
      setText(time, formatWeight(weight));
    }
    if (!chart) return;
    const holders = new Set(threads.filter(({ holdsGil }) => holdsGil).map(({ key }) => key));
    [...byId("lane-axis").children].forEach((tick, index, { length }) =>
      setText(tick, formatClock(chart.from + (secondsOf(chart) * index) / (length - 1))),
    );
    list.show((row, lane) => row.show(lane, chart, !lane.exited && holders.has(lane.key)));
  });
  return list;
}
