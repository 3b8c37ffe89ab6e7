// The switch between the lists, with a count for each.

import { formatCount } from "../../base/formatting.js";
import { PANES, paneOf } from "../../state/store.js";
import { byId, radioGroup, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Pane, Store } from "../../state/store.js" */

/** @param {Store} store @param {Actions} actions */
export function mountTabs(store, actions) {
  const setPane = radioGroup("pane", (pane) => actions.showPane(/** @type {Pane} */ (pane)));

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
    setPane(pane ?? "");
    byId("pane").hidden = pane === null;
    document.body.classList.toggle("reading", pane === null);
    for (const name of PANES) {
      const [count, isWrong] = tabs[name];
      byId(`${name}-pane`).hidden = name !== pane;
      setText(byId(`${name}-count`), count);
      byId(`${name}-count`).classList.toggle("wrong", isWrong);
    }
  });
}
