// The switch between the lists, with a count for each.

import { formatCount } from "../../base/formatting.js";
import { PANES, paneOf } from "../../state/store.js";
import { byId, make, radioGroup, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Pane, Store } from "../../state/store.js" */

const TABS = [
  { value: "threads", label: "Threads ", help: "What each thread is doing (t)" },
  { value: "tasks", label: "Tasks ", help: "What each asyncio task and greenlet is doing (a)" },
  { value: "operations", label: "Operations ", help: "Each route's and job's latency (o)" },
  { value: "workers", label: "Workers ", help: "The processes that share this page (k)" },
];

/** @param {Store} store @param {Actions} actions */
export function mountTabs(store, actions) {
  const showTabs = radioGroup("pane", actions.showPane);
  showTabs(TABS, null);
  const counts = [...byId("pane").children].map((tab) => tab.appendChild(make("span", "")));

  store.subscribe((state) => {
    const { threads, tasks, status, operations, processes, slowdowns } = state;
    const pane = paneOf(state);
    const isPartial = tasks.omitted > 0 || Boolean(status?.tasks_note);
    /** A count, and whether something there is wrong. @type {Record<Pane, [string, boolean]>} */
    const tabs = {
      threads: [formatCount(threads.length), state.findings.threadKeys.size > 0],
      tasks: [
        formatCount(tasks.total) + (isPartial ? "+" : ""),
        tasks.groups.some(({ history }) => history.trend.growth),
      ],
      operations: [formatCount(operations?.operations.length ?? 0), slowdowns.length > 0],
      workers: [
        formatCount(processes.filter(({ alive }) => alive).length || processes.length),
        processes.some(({ alive, silent }) => alive && silent),
      ],
    };
    showTabs(TABS, pane);
    byId("pane").hidden = pane === null;
    document.body.classList.toggle("reading", pane === null);
    PANES.forEach((name, index) => {
      const [count, isWrong] = tabs[name];
      byId(`${name}-pane`).hidden = name !== pane;
      setText(counts[index], count);
      counts[index].classList.toggle("wrong", isWrong);
    });
  });
}
