import { makeActions } from "./actions/index.js";
import { startFeeds } from "./client/feeds.js";
import { followAddress } from "./client/history.js";
import { PageLoader } from "./client/pages.js";
import { readProfile } from "./client/reader.js";
import { savedSource } from "./client/saved.js";
import { SERVER } from "./client/server.js";
import { Session } from "./client/session.js";
import { keyScopes, listenForKeys } from "./keys.js";
import { Store } from "./state/store.js";
import { mountBanner, showRefusal } from "./views/banner.js";
import { mountComparison } from "./views/comparison.js";
import { mountCost } from "./views/cost.js";
import { mountEmpty } from "./views/empty.js";
import { mountEvidence } from "./views/evidence.js";
import { mountExports } from "./views/exports.js";
import { mountFiles } from "./views/files.js";
import { FlameView } from "./views/flame.js";
import { FunctionsView } from "./views/functions.js";
import { mountGil } from "./views/gil.js";
import { mountHeader } from "./views/header.js";
import { mountHeadline } from "./views/headline.js";
import { mountHelp } from "./views/help.js";
import { LanesView } from "./views/lanes.js";
import { mountLogin } from "./views/login.js";
import { OperationsView } from "./views/operations.js";
import { mountPanes } from "./views/panes.js";
import { mountProblems } from "./views/problems.js";
import { SourceView } from "./views/source.js";
import { TasksView } from "./views/tasks.js";
import { mountTheme } from "./views/theme.js";
import { ThreadsView } from "./views/threads.js";
import { mountTimebar } from "./views/timebar.js";
import { TimelineView } from "./views/timeline.js";
import { mountToolbar } from "./views/toolbar.js";
import { mountTrail } from "./views/trail.js";
import { WorkersView } from "./views/workers.js";

/** @param {Store} store */
function start(store) {
  followAddress(store, () => session.reconnect());
  const session = new Session(store);
  const actions = makeActions(store, session);
  startFeeds(store);

  // What shows or hides a part comes before the views that measure themselves.
  mountHeader(store, actions);
  mountLogin(store, actions);
  mountBanner(store, actions);
  mountProblems(store, actions);
  mountHeadline(store, actions);
  mountTimebar(store, actions);
  mountComparison(store, actions);
  mountToolbar(store, actions);
  mountTrail(store, actions);
  mountEmpty(store, actions);
  mountPanes(store, actions);
  mountEvidence(store, actions);
  mountExports(store);
  mountFiles(actions);
  mountCost(store);
  mountGil(store);

  const views = {
    timeline: new TimelineView(store, actions),
    lanes: new LanesView(store, actions),
    threads: new ThreadsView(store, actions),
    tasks: new TasksView(store, actions, new PageLoader(store)),
    operations: new OperationsView(store, actions),
    workers: new WorkersView(store, actions),
    source: new SourceView(store, actions),
    functions: new FunctionsView(store, actions),
    flame: new FlameView(store, actions),
  };
  const scopes = keyScopes(store, actions, views);
  listenForKeys(scopes);
  mountHelp(scopes);
}

/** A page that was exported holds its profile, and has no service. */
function makeStore() {
  const embedded = document.getElementById("profile")?.textContent;
  if (typeof embedded !== "string") return new Store(SERVER, SERVER);
  try {
    return new Store(savedSource(readProfile(embedded), ""), null);
  } catch (error) {
    showRefusal(error);
    return null;
  }
}

const first = makeStore();
mountTheme(() => first?.update({}));
if (first) start(first);
