// Choosing how the same samples are shown: the shape, switches, zoom, search and tab.

import { graphOf } from "../state/displayed-profile.js";
import { NO_DETAILS, showsLanes } from "../state/store.js";
import { carryZoom } from "../state/zoom-path.js";

/** @import { Frame } from "../model/frame.js" */
/** @import { TimeRange } from "../model/query.js" */
/** @import { ThreadIdentity } from "../model/thread.js" */
/** @import { Pane, SortOrder, State, Store } from "../state/store.js" */
/** @import { TaskListState } from "../state/task-rows.js" */
/** @import { ZoomStep } from "../state/zoom-path.js" */

/** @param {Store} store */
export function displayActions(store) {
  /** Changes how the frames are arranged, and stays at the one that was zoomed to. @param {Partial<State>} change */
  function rearrange(change) {
    const { zoom, shape } = store.state;
    store.update(change);
    const graph = zoom.length > 0 ? graphOf({ ...store.state, focus: null }) : null;
    store.update({ zoom: carryZoom(zoom, shape === "inverted", graph) });
  }

  /** @param {State["shape"]} shape */
  const setShape = (shape) => rearrange({ shape, focus: null });

  /** Keeps the first `depth` frames of the zoom. @param {number} depth */
  const zoomOutTo = (depth) => store.update({ zoom: store.state.zoom.slice(0, depth) });

  return {
    setShape,
    toggleInverted: () => setShape(store.state.shape === "inverted" ? "graph" : "inverted"),
    toggleTable: () => setShape(store.state.shape === "table" ? "graph" : "table"),
    toggleLines: () => store.update({ lines: !store.state.lines }),
    toggleOwn: () => rearrange({ ownOnly: !store.state.ownOnly }),
    toggleOperations: () => rearrange({ byOperation: !store.state.byOperation }),
    toggleRankings: () => store.update({ ranksMore: !store.state.ranksMore }),
    toggleIdle: () => store.update({ hidesIdle: !store.state.hidesIdle }),
    toggleStartUp: () => store.update({ hidesStartUp: !store.state.hidesStartUp }),
    toggleLanes: () => store.update({ lanesOpen: !showsLanes(store.state) }),
    showLanes: () => store.update({ lanesOpen: true }),
    toggleTrunk: () => store.update({ foldsTrunk: !store.state.foldsTrunk }),
    zoomOutTo,
    zoomOut: () => (store.state.focus ? store.update({ focus: null }) : zoomOutTo(-1)),

    /** @param {readonly ZoomStep[]} zoom */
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

    /** @param {SortOrder["column"]} column */
    sortBy(column) {
      const { sort } = store.state;
      store.update({ sort: { column, isReversed: sort.column === column && !sort.isReversed } });
    },

    /** @param {boolean} timelineOpen */
    setTimelineOpen: (timelineOpen) => store.update({ timelineOpen }),

    /** @param {number | TimeRange} span */
    setSpan: (span) => store.update({ span }),

    /** @param {string} search */
    search: (search) => store.update({ search }),

    /** @param {string} threadSearch */
    searchThreads: (threadSearch) => store.update({ threadSearch, chosenPane: "threads" }),

    /** @param {ThreadIdentity} thread */
    inspect: (thread) => store.update({ inspected: thread.key, chosenPane: "threads" }),

    /** @param {Pane} chosenPane */
    showPane: (chosenPane) => store.update({ chosenPane, ...NO_DETAILS }),

    /** @param {Partial<TaskListState>} change */
    updateTaskList: (change) => store.update({ taskList: { ...store.state.taskList, ...change } }),
  };
}
