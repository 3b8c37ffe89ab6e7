// What a user can do. Buttons and keys both come here.

import { setToken } from "../client/access-token.js";
import { NO_DETAILS, paneOf } from "../state/store.js";
import { compareActions } from "./comparison.js";
import { displayActions } from "./display-options.js";
import { queryActions } from "./mode-window-filters.js";
import { detailActions } from "./open-details.js";
import { fileActions } from "./open-saved-file.js";
import { commandActions } from "./profiler-commands.js";

/** @import { StreamSubscription } from "../client/stream-subscription.js" */
/** @import { Store } from "../state/store.js" */
/** @typedef {ReturnType<typeof makeActions>} Actions */

/** @param {Store} store @param {StreamSubscription} subscription */
export function makeActions(store, subscription) {
  const queries = queryActions(store);
  const comparing = compareActions(store, queries);

  return {
    ...commandActions(store),
    ...queries,
    ...comparing,
    ...displayActions(store),
    ...detailActions(store, queries),
    ...fileActions(store),

    /** @param {string} token */
    logIn(token) {
      setToken(token);
      subscription.reconnect();
    },

    dismissError: () => store.update({ error: null }),
    dismissRestart: () => store.update({ restartedAt: null }),
    closeDump: () => store.update({ dump: null }),

    /** Undoes one thing that narrows the profile, the narrowest first. */
    back() {
      const { search, zoom, focus, lineFilter, dump, baseline, query } = store.state;
      const filters = /** @type {const} */ (["call", "state", "thread", "label", "pid"]);
      const filter = filters.find((name) => query[name] !== null);
      if (search) store.update({ search: "" });
      else if (paneOf(store.state) === null) store.update(NO_DETAILS);
      else if (focus) store.update({ focus: null });
      else if (zoom.length > 0) store.update({ zoom: [] });
      else if (lineFilter) store.update({ lineFilter: null });
      else if (dump) store.update({ dump: null });
      else if (baseline) comparing.endComparison();
      else if (filter) queries.setQuery({ [filter]: null });
      else queries.goLive();
    },
  };
}
