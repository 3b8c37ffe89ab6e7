// The running service, as a source.

import { treeOfProfile } from "../model/call-tree.js";
import { modesOf } from "../model/modes.js";
import { ApiError, get, parametersOf, url, windowOf } from "./http-requests.js";
import { openStream } from "./reconnecting-websocket.js";

/** @import { WireProfile } from "../model/api-types.js" */
/** @import { DataSource } from "../state/data-source.js" */

const TIMELINE_POINTS = 150;
/** The page merges lines and operations itself, so its switches ask for nothing. */
const FULL_DETAIL = { lines: true, by: "operation" };
const CHANGED_NOTE =
  "This file has changed since profiling began, so only the weights of its old lines are listed.";

/** @type {DataSource} */
export const LIVE_SOURCE = {
  id: 0,
  name: "",
  key: "",
  isLive: true,
  modes: [],
  hasFindings: true,

  watch(query, onMessage, onFailure) {
    const target = new URL(
      url("stream", { ...parametersOf(query), ...FULL_DETAIL }),
      document.baseURI,
    );
    target.protocol = target.protocol.replace("http", "ws");
    return openStream(target.href, onMessage, onFailure);
  },

  async profile(query) {
    /** @type {WireProfile} */
    const reply = await get("profile", { ...parametersOf(query), ...FULL_DETAIL });
    const [mode] = modesOf(reply);
    const { from, to, sampled } = reply;
    return { tree: treeOfProfile(reply, [query.mode]), from, to, sampled, mode, query };
  },

  timeline(span, pid) {
    const window =
      typeof span === "number" ? { last: span } : windowOf({ last: null, range: span });
    return get("timeline", { ...window, pid, points: TIMELINE_POINTS });
  },

  operations: (query) => get("operations", { ...windowOf(query), pid: query.pid }),
  processes: async () => (await get("processes")).processes,
  memory: async (pid) => (await get("memory", { pid })).processes,
  tasks: (query) => get("tasks", query),

  async text(file) {
    try {
      // The page weighs the lines itself, so the shortest window will do.
      const { text, note, changed } = await get("source", { file, last: 1 });
      return changed ? { text: null, note: CHANGED_NOTE } : { text, note };
    } catch (error) {
      if (error instanceof ApiError && error.status === 404)
        return { text: null, note: error.message };
      throw error;
    }
  },
};
