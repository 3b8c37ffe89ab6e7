// What a user can do. Buttons and keys both come here.

import { setToken } from "./client/token.js";
import { showsLanes } from "./state/lanes.js";
import { asksForNative } from "./state/store.js";
import { makeZoom } from "./state/zoom.js";

/** @import { Session } from "./client/session.js" */
/** @import { Frame } from "./state/frame.js" */
/** @import { Browsing } from "./state/outline.js" */
/** @import { Identity } from "./state/replica.js" */
/** @import { Query, Store } from "./state/store.js" */
/** @typedef {ReturnType<typeof makeActions>} Actions */

/** @param {Store} store @param {Session} session */
export function makeActions(store, session) {
  /** Keeps the first `depth` frames of the zoom. @param {number} depth */
  function zoomOutTo(depth) {
    const { zoom } = store.state;
    if (zoom) store.update({ zoom: makeZoom(zoom.path.slice(0, depth), zoom.lines) });
  }

  /** Filters the graph by a thread, or lifts that filter. @param {Identity} thread */
  function toggleThread({ key, pid, id, name }) {
    const isChosen = store.state.query.thread?.key === key;
    store.update({ inspected: key, zoom: null, pane: "threads" });
    session.setQuery({ thread: isChosen ? null : { key, pid, id, name } });
  }

  return {
    toggleSampling: () => session.command(store.state.status?.sampling ? "stop" : "start"),
    reset: () => session.command("reset"),
    toggleFreeze: () => session.toggleFreeze(),
    toggleLines: () => session.setQuery({ lines: !store.state.query.lines }),
    toggleNest: () => session.setQuery({ mode: "tasks", nest: !store.state.query.nest }),
    toggleParked: () => session.toggleParked(),
    toggleLanes: () => store.update({ lanesOpen: !showsLanes(store.state) }),
    showLanes: () => store.update({ lanesOpen: true }),
    toggleNative: () => session.setNative(!asksForNative(store.state.status)),
    dump: () => session.dump(),
    closeDump: () => store.update({ dump: null }),
    toggleThread,
    dismissError: () => store.update({ error: null }),
    zoomOutTo,
    zoomOut: () => zoomOutTo(-1),

    /** @param {Partial<Query>} change */
    setQuery: (change) => session.setQuery(change),

    /** @param {string} token */
    logIn(token) {
      setToken(token);
      session.reconnect();
    },

    /** @param {Frame[]} path */
    zoomTo(path) {
      store.update({ zoom: makeZoom(path, store.state.profile?.query.lines ?? false) });
    },

    /** @param {string} search */
    search: (search) => store.update({ search }),

    /** @param {string} threadSearch */
    searchThreads: (threadSearch) => store.update({ threadSearch, pane: "threads" }),

    /** @param {Identity} thread */
    inspect: (thread) => store.update({ inspected: thread.key, pane: "threads" }),

    /** @param {"threads" | "tasks"} pane */
    showPane(pane) {
      if (pane === "threads" || store.state.hasTasks) store.update({ pane });
    },

    /** @param {Partial<Browsing>} change */
    browse: (change) => store.update({ browsing: { ...store.state.browsing, ...change } }),

    /** Filters the graph by a state, or lifts that filter. @param {string} state */
    toggleState(state) {
      const { query } = store.state;
      store.update({ zoom: null });
      // Only wall time has the waits.
      const mode = state === "running" && query.mode !== "tasks" ? query.mode : "wall";
      session.setQuery(query.state === state ? { state: null } : { state, mode });
    },

    /** Undoes one thing that narrows the view, the most fleeting first. */
    back() {
      const { search, zoom, query } = store.state;
      if (search) store.update({ search: "" });
      else if (zoom) store.update({ zoom: null });
      else if (query.state) session.setQuery({ state: null });
      else if (query.thread) session.setQuery({ thread: null });
      else store.update({ dump: null });
    },
  };
}
