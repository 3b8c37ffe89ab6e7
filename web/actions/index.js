// What a user can do. Buttons and keys both come here.

import { makeCommands } from "../client/commands.js";
import { setToken } from "../client/token.js";
import { compareActions } from "./compare.js";
import { evidenceActions } from "./evidence.js";
import { fileActions } from "./files.js";
import { lookActions } from "./look.js";
import { queryActions } from "./query.js";

/** @import { Session } from "../client/session.js" */
/** @import { Store } from "../state/store.js" */
/** @typedef {ReturnType<typeof makeActions>} Actions */

/** @param {Store} store @param {Session} session */
export function makeActions(store, session) {
  const queries = queryActions(store);
  const { pinned, ...comparing } = compareActions(store, queries);
  const { swapWith, ...files } = fileActions(store);
  return {
    ...makeCommands(store),
    ...queries,
    ...comparing,
    ...lookActions(store),
    ...evidenceActions(store, queries),
    ...files,
    swapSides: () => swapWith(pinned()),

    /** @param {string} token */
    logIn(token) {
      setToken(token);
      session.reconnect();
    },

    dismissError: () => store.update({ error: null }),
    closeDump: () => store.update({ dump: null }),

    /** Undoes one thing that narrows the view, the most fleeting first. */
    back() {
      const { search, spot, evidence, zoom, focus, through, dump, baseline, query } = store.state;
      const filters = /** @type {const} */ (["call", "state", "thread", "label", "pid"]);
      const filter = filters.find((name) => query[name] !== null);
      if (search) store.update({ search: "" });
      else if (spot || evidence) store.update({ spot: null, evidence: null });
      else if (focus) store.update({ focus: null });
      else if (zoom.length > 0) store.update({ zoom: [] });
      else if (through) store.update({ through: null });
      else if (dump) store.update({ dump: null });
      else if (baseline) comparing.endComparison();
      else if (filter) queries.setQuery({ [filter]: null });
      else queries.goLive();
    },
  };
}
