// The switch between the threads and the tasks. A program without tasks never shows it.

import { formatCount } from "../format.js";
import { byId, radioGroup, setText } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { Store } from "../state/store.js" */

/** @param {Store} store @param {Actions} actions */
export function mountPanes(store, actions) {
  const setPane = radioGroup("pane", (pane) =>
    actions.showPane(pane === "tasks" ? pane : "threads"),
  );

  store.subscribe(({ pane, hasTasks, threads, tasks, status }) => {
    const isGrowing = tasks.groups.some(({ history }) => history.trend.growth);
    const isPartial = tasks.omitted > 0 || Boolean(status?.tasks_note);
    setPane(pane ?? "threads");
    byId("panes").hidden = !hasTasks;
    byId("thread-pane").hidden = pane === "tasks";
    byId("task-pane").hidden = pane !== "tasks";
    setText(byId("pane-threads"), formatCount(threads.length));
    setText(byId("pane-tasks"), formatCount(tasks.total) + (isPartial ? "+" : ""));
    byId("pane-growing").hidden = !isGrowing;
  });
}
