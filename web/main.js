import { makeActions } from "./actions.js";
import { Session } from "./client/session.js";
import { keyScopes, listenForKeys } from "./keys.js";
import { Store } from "./state/store.js";
import { mountBanner } from "./views/banner.js";
import { mountCost } from "./views/cost.js";
import { mountEmpty } from "./views/empty.js";
import { FlameView } from "./views/flame.js";
import { mountHeader } from "./views/header.js";
import { mountHelp } from "./views/help.js";
import { mountStack } from "./views/stack.js";
import { ThreadsView } from "./views/threads.js";
import { mountToolbar } from "./views/toolbar.js";
import { mountTrail } from "./views/trail.js";

const store = new Store();
const actions = makeActions(store, new Session(store));

mountHeader(store, actions);
mountBanner(store, actions);
mountToolbar(store, actions);
mountTrail(store, actions);
mountEmpty(store, actions);
mountStack(store);
mountCost(store);

const scopes = keyScopes(actions, new FlameView(store, actions), new ThreadsView(store, actions));
listenForKeys(scopes);
mountHelp(scopes);
