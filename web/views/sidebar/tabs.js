// The switch between the lists, with a count for each.

import { formatBytes, formatCount } from "../../base/formatting.js";
import { PANES, paneOf } from "../../state/store.js";
import { byId, make, radioGroup, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Pane, Store } from "../../state/store.js" */

const TABS = [
  { value: "threads", label: "Threads ", help: "What each thread is doing (t)" },
  { value: "tasks", label: "Tasks ", help: "What each asyncio task and greenlet is doing (a)" },
  { value: "operations", label: "Operations ", help: "Each route's and job's latency (o)" },
  { value: "workers", label: "Workers ", help: "The processes that share this page (k)" },
  { value: "memory", label: "Memory ", help: "Resident memory by kind, and its limit (y)" },
];

/** @param {Store} store @param {Actions} actions */
export function mountTabs(store, actions) {
  const showTabs = radioGroup("pane", actions.showPane);
  showTabs(TABS, null);
  const counts = [...byId("pane").children].map((tab) => tab.appendChild(make("span", "")));

  store.subscribe((state) => {
    const { threads, tasks, status, operations, processes, findings, query } = state;
    const ongoing = findings.rows.filter((row) => row.ongoing && !row.isWarning);
    const hasKind = (/** @type {string} */ name) => ongoing.some(({ kind }) => kind === name);
    const living = processes.filter(({ alive }) => alive);
    const resident = living.reduce(
      (sum, { pid, rss }) => sum + ((query.pid ?? pid) === pid ? (rss ?? 0) : 0),
      0,
    );
    const pane = paneOf(state);
    const isPartial = tasks.omitted > 0 || Boolean(status?.tasks_note);
    /** A count, and whether something there is wrong. @type {Record<Pane, [string, boolean]>} */
    const tabs = {
      threads: [formatCount(threads.length), ongoing.some(({ thread }) => thread)],
      tasks: [formatCount(tasks.total) + (isPartial ? "+" : ""), hasKind("task_leak")],
      operations: [
        formatCount(operations?.operations.length ?? 0),
        ongoing.some(({ operation }) => operation),
      ],
      workers: [
        formatCount(living.length || processes.length),
        processes.some(({ alive, silent, died }) => died || (alive && silent)),
      ],
      memory: [
        resident ? formatBytes(resident).replace(/\.\d(?= MiB)/, "") : "",
        hasKind("memory_growth"),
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
