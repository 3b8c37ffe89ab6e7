// What changes the service, or asks it for something once.

import { download, savePage } from "../client/export-download.js";
import { getDump, sendCommand } from "../client/http-requests.js";
import { threadsOfDump } from "../model/thread.js";
import { NO_DETAILS, asksForNative } from "../state/store.js";
import { runRequest } from "./run-request.js";

/** @import { RequestParameters } from "../client/http-requests.js" */
/** @import { ExportFormat } from "../model/api-types.js" */
/** @import { Store } from "../state/store.js" */

/** @param {Store} store */
export function commandActions(store) {
  /**
   * Returns whether it was done.
   * @param {"start" | "stop" | "reset"} name @param {string} [what] @param {RequestParameters} [parameters]
   */
  async function command(name, what = name, parameters = {}) {
    const send = async () => ({ status: await sendCommand(name, parameters) });
    return store.state.source.isLive && runRequest(store, what, send);
  }

  return {
    toggleSampling: () => command(store.state.status?.sampling ? "stop" : "start"),

    async reset() {
      if (!(await command("reset"))) return;
      const query = { ...store.state.query, range: null, call: null };
      store.update({ query, frozenAt: null, zoom: [] });
    },

    toggleNative() {
      const { status, now } = store.state;
      if (!status?.sampling) return; // the request would start it
      // A start without `seconds` would cancel a timed stop.
      const seconds = status.stops_at && Math.max(0.01, status.stops_at - now).toFixed(3);
      command("start", "switch native frames", { native: !asksForNative(status), seconds });
    },

    dump() {
      if (!store.state.source.isLive) return;
      store.update({ chosenPane: "threads", ...NO_DETAILS });
      runRequest(store, "dump the threads", async () => {
        const { pid } = store.state.query;
        const threads = threadsOfDump((await getDump(pid)).threads);
        return pid === store.state.query.pid ? { dump: { at: store.state.now, threads } } : {};
      });
    },

    savePage: () => savePage(store.state),

    /** @param {ExportFormat} format */
    exportAs: (format) =>
      runRequest(store, `export ${format.title}`, () => download(format, store.state)),
  };
}
