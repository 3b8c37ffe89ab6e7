import { makeActions } from "./actions.js";
import { LaneLoader } from "./client/lanes.js";
import { PageLoader } from "./client/pages.js";
import { Session } from "./client/session.js";
import { keyScopes, listenForKeys } from "./keys.js";
import { Store } from "./state/store.js";
import { mountBanner } from "./views/banner.js";
import { mountCost } from "./views/cost.js";
import { mountEmpty } from "./views/empty.js";
import { mountFindings } from "./views/findings.js";
import { FlameView } from "./views/flame.js";
import { mountGil } from "./views/gil.js";
import { mountHeader } from "./views/header.js";
import { mountHelp } from "./views/help.js";
import { LanesView } from "./views/lanes.js";
import { mountPanes } from "./views/panes.js";
import { mountStack } from "./views/stack.js";
import { TasksView } from "./views/tasks.js";
import { ThreadsView } from "./views/threads.js";
import { mountToolbar } from "./views/toolbar.js";
import { mountTrail } from "./views/trail.js";
import { mountWaits } from "./views/waits.js";

const store = new Store();
const actions = makeActions(store, new Session(store));

mountHeader(store, actions);
mountBanner(store, actions);
mountToolbar(store, actions);
mountFindings(store);
mountTrail(store, actions);
mountEmpty(store, actions);
mountPanes(store, actions);
mountStack(store);
mountCost(store);
mountGil(store);

const flame = new FlameView(store, actions);
mountWaits(store, actions, flame);
const threads = new ThreadsView(store, actions);
const tasks = new TasksView(store, actions, new PageLoader(store));
const lanes = new LanesView(store, actions);
new LaneLoader(store);

const scopes = keyScopes(actions, flame, threads, tasks, lanes);
listenForKeys(scopes);
mountHelp(scopes);
