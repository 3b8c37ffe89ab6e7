// Choosing how the same samples are shown.

import { showsLanes } from "../state/lanes.js";

/** @import { Frame } from "../state/frame.js" */
/** @import { Browsing } from "../state/outline.js" */
/** @import { Range } from "../state/query.js" */
/** @import { Identity } from "../state/replica.js" */
/** @import { Pane, Sort, State, Store } from "../state/store.js" */
/** @import { Step } from "../state/zoom.js" */

/** @param {Store} store */
export function lookActions(store) {
  /** @param {State["shape"]} shape */
  function setShape(shape) {
    const isTurned = (shape === "inverted") !== (store.state.shape === "inverted");
    store.update({ shape, focus: null, ...(isTurned && { zoom: [] }) });
  }

  /** Keeps the first `depth` frames of the zoom. @param {number} depth */
  const zoomOutTo = (depth) => store.update({ zoom: store.state.zoom.slice(0, depth) });

  return {
    setShape,
    toggleInverted: () => setShape(store.state.shape === "inverted" ? "graph" : "inverted"),
    toggleTable: () => setShape(store.state.shape === "table" ? "graph" : "table"),
    toggleLines: () => store.update({ lines: !store.state.lines }),
    toggleOwn: () => store.update({ ownOnly: !store.state.ownOnly, zoom: [] }),
    toggleIdle: () => store.update({ hidesIdle: !store.state.hidesIdle }),
    toggleLanes: () => store.update({ lanesOpen: !showsLanes(store.state) }),
    showLanes: () => store.update({ lanesOpen: true }),
    toggleTimeline: () => store.update({ timelineOpen: !store.state.timelineOpen }),
    zoomOutTo,
    zoomOut: () => (store.state.focus ? store.update({ focus: null }) : zoomOutTo(-1)),

    /** @param {readonly Step[]} zoom */
    zoomTo: (zoom) => store.update({ zoom }),

    /** Shows a function's callers and callees. @param {Frame | null} frame */
    focusOn(frame) {
      if (!frame || frame.kind === "root") store.update({ focus: null });
      else
        store.update({
          focus: { identity: frame.identity, firstLine: frame.firstLine },
          shape: "graph",
        });
    },

    /** @param {Sort["column"]} column */
    sortBy(column) {
      const { sort } = store.state;
      store.update({ sort: { column, isReversed: sort.column === column && !sort.isReversed } });
    },

    /** @param {number | Range} span */
    setSpan: (span) => store.update({ span }),

    /** @param {string} search */
    search: (search) => store.update({ search }),

    /** @param {string} threadSearch */
    searchThreads: (threadSearch) => store.update({ threadSearch, chosenPane: "threads" }),

    /** @param {Identity} thread */
    inspect: (thread) => store.update({ inspected: thread.key, chosenPane: "threads" }),

    /** @param {Pane} chosenPane */
    showPane: (chosenPane) => store.update({ chosenPane, spot: null, evidence: null }),

    /** @param {Partial<Browsing>} change */
    browse: (change) => store.update({ browsing: { ...store.state.browsing, ...change } }),
  };
}
