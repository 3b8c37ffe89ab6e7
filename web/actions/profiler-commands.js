// What changes the service, or asks it for something once.

import { getDump, reasonOf, sendCommand } from "../client/http-requests.js";
import { threadsOfDump } from "../model/thread.js";
import { asksForNative } from "../state/store.js";

/** @import { RequestParameters } from "../client/http-requests.js" */
/** @import { Store } from "../state/store.js" */

/** @param {Store} store */
export function commandActions(store) {
  /**
   * Returns whether it was done.
   * @param {"start" | "stop" | "reset"} name @param {string} [what] @param {RequestParameters} [parameters]
   */
  async function command(name, what = name, parameters = {}) {
    if (!store.state.source.isLive) return false;
    try {
      store.update({ status: await sendCommand(name, parameters), error: null });
      return true;
    } catch (error) {
      store.update({ error: `Could not ${what}: ${reasonOf(error)}` });
      return false;
    }
  }

  return {
    toggleSampling: () => command(store.state.status?.sampling ? "stop" : "start"),

    async reset() {
      if (!(await command("reset"))) return;
      const query = { ...store.state.query, range: null, call: null };
      store.update({ query, frozenAt: null, zoom: [], slowdowns: [] });
    },

    toggleNative() {
      const { status, now } = store.state;
      if (!status?.sampling) return; // the request would start it
      // A start without `seconds` would cancel a timed stop.
      const seconds = status.stops_at && Math.max(0.01, status.stops_at - now).toFixed(3);
      command("start", "switch native frames", { native: !asksForNative(status), seconds });
    },

    async dump() {
      if (store.state.isDumping || !store.state.source.isLive) return;
      store.update({ isDumping: true, chosenPane: "threads", sourceLine: null, evidence: null });
      try {
        const threads = threadsOfDump((await getDump(store.state.query.pid)).threads);
        store.update({ dump: { at: store.state.now, threads }, error: null });
      } catch (error) {
        store.update({ error: `Could not dump the threads: ${reasonOf(error)}` });
      }
      store.update({ isDumping: false });
    },
  };
}
