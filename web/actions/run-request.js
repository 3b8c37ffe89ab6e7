// What every request that the user waits for has in common: progress, no repeat, and an error.

import { reasonOf } from "../client/http-requests.js";

/** @import { State, Store } from "../state/store.js" */

/**
 * Does nothing while the same is still under way. Returns whether it succeeded.
 * @param {Store} store @param {string} what goes on from "Could not"
 * @param {() => Promise<Partial<State> | void>} request gives any change to the state
 */
export async function runRequest(store, what, request) {
  if (store.state.pending.includes(what)) return false;
  store.update({ pending: [...store.state.pending, what] });
  try {
    store.update({ ...(await request()), error: null });
    return true;
  } catch (error) {
    store.update({ error: `Could not ${what}: ${reasonOf(error)}` });
    return false;
  } finally {
    store.update({ pending: store.state.pending.filter((other) => other !== what) });
  }
}
