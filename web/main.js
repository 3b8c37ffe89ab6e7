// Starts the page: the store, the connection to its source, and every view.

import { makeActions } from "./actions/all-actions.js";
import { followAddress } from "./client/browser-history.js";
import { LIVE_SOURCE } from "./client/live-source.js";
import { startPolling } from "./client/polled-requests.js";
import { readProfile } from "./client/saved-file-parser.js";
import { savedSource } from "./client/saved-file-source.js";
import { StreamSubscription } from "./client/stream-subscription.js";
import { Store } from "./state/store.js";
import { mountBreadcrumbsAndFilters } from "./views/graph/breadcrumbs-and-filters.js";
import { mountComparison } from "./views/graph/comparison-bar.js";
import { mountEmptyState } from "./views/graph/empty-state.js";
import { FlameView } from "./views/graph/flame-graph.js";
import { mountFunctionTable } from "./views/graph/function-table.js";
import { mountToolbar } from "./views/graph/toolbar.js";
import { mountExports } from "./views/page/export-menu.js";
import { mountFiles } from "./views/page/file-picker.js";
import { mountHeader } from "./views/page/header.js";
import { mountHelp } from "./views/page/keyboard-help.js";
import { keyScopes, listenForKeys } from "./views/page/keyboard-shortcuts.js";
import { mountLogin } from "./views/page/login-form.js";
import { mountCostFooter } from "./views/page/profiler-cost-footer.js";
import { mountTheme } from "./views/page/theme-switch.js";
import { mountBanners, showRefusal } from "./views/page/warning-banners.js";
import { mountFindingDetails } from "./views/sidebar/finding-details.js";
import { mountMemory } from "./views/sidebar/memory-breakdown.js";
import { mountOperationList } from "./views/sidebar/operation-list.js";
import { SourceView } from "./views/sidebar/source-code.js";
import { mountTabs } from "./views/sidebar/tabs.js";
import { TasksView } from "./views/sidebar/task-list.js";
import { mountThreadList } from "./views/sidebar/thread-list.js";
import { mountWorkerList } from "./views/sidebar/worker-list.js";
import { mountFindingList } from "./views/summary/finding-list.js";
import { mountRankings } from "./views/summary/rankings.js";
import { mountGilSummary } from "./views/timeline/gil-summary.js";
import { mountThreadLanes } from "./views/timeline/thread-lanes.js";
import { TimelineView } from "./views/timeline/timeline.js";
import { mountWindowPicker } from "./views/timeline/window-picker.js";

/** @param {Store} store */
function start(store) {
  followAddress(store, () => subscription.reconnect());
  const subscription = new StreamSubscription(store);
  const actions = makeActions(store, subscription);
  startPolling(store);

  // What shows or hides a part comes before the views that measure themselves.
  mountHeader(store, actions);
  mountLogin(store, actions);
  mountBanners(store, actions);
  mountFindingList(store, actions);
  mountRankings(store, actions);
  mountWindowPicker(store, actions);
  mountComparison(store, actions);
  mountToolbar(store, actions);
  mountBreadcrumbsAndFilters(store, actions);
  mountEmptyState(store, actions);
  mountTabs(store, actions);
  mountFindingDetails(store, actions);
  mountMemory(store, actions);
  mountExports(store, actions);
  mountFiles(actions);
  mountCostFooter(store);
  mountGilSummary(store);
  new TimelineView(store, actions);

  const views = {
    lanes: mountThreadLanes(store, actions),
    threads: mountThreadList(store, actions),
    tasks: new TasksView(store, actions),
    operations: mountOperationList(store, actions),
    workers: mountWorkerList(store, actions),
    source: new SourceView(store, actions),
    functions: mountFunctionTable(store, actions),
    flame: new FlameView(store, actions),
  };
  const scopes = keyScopes(store, actions, views);
  listenForKeys(scopes);
  mountHelp(scopes);
}

/** A page that was exported holds its profile, and has no service. */
function makeStore() {
  const embedded = document.getElementById("profile")?.textContent;
  if (typeof embedded !== "string") return new Store(LIVE_SOURCE, LIVE_SOURCE);
  try {
    return new Store(savedSource(readProfile(embedded), ""), null);
  } catch (error) {
    showRefusal(error);
    return null;
  }
}

const first = makeStore();
mountTheme(() => first?.redraw());
if (first) start(first);
