// Keeps one part of the state fresh: one request at a time, only while it is wanted, and never
// from a hidden tab. A slow reply earns the service a longer rest.

import { reasonOf } from "./api.js";

/** @import { State, Store } from "../state/store.js" */

/**
 * @typedef {object} Feed
 * @property {(state: State) => unknown} wish equal as JSON for the states that need the same
 *   reply; null while none is needed
 * @property {(state: State) => number} every the seconds for which a reply stays fresh
 * @property {(state: State) => Promise<Partial<State>>} load
 * @property {(reason: string) => Partial<State>} fail
 */

const REST_PER_REPLY_TIME = 3;
const LONGEST_REST_MS = 10000;
const RETRY_MS = 5000;

/** @param {Store} store @param {Feed} feed */
export function poll(store, feed) {
  let loaded = "";
  let loadedAt = 0;
  let rest = 0;
  let hasFailed = false;
  let isBusy = false;
  let timer = 0;

  /** @param {State} state */
  function wishOf(state) {
    const wish = feed.wish(state);
    return wish === null ? "" : JSON.stringify([state.source.id, state.status?.pid, wish]);
  }

  /** @param {State} state */
  function waitOf(state) {
    if (wishOf(state) !== loaded) return 0;
    if (!state.source.isLive) return Infinity;
    const fresh = hasFailed ? RETRY_MS : feed.every(state) * 1000;
    return loadedAt + Math.max(fresh, rest) - performance.now();
  }

  function step() {
    const { state } = store;
    clearTimeout(timer);
    if (isBusy || document.hidden) return;
    if (!wishOf(state)) loaded = "";
    else if (state.link.kind === "open") {
      const wait = waitOf(state);
      if (wait <= 0) load(state);
      else if (wait < Infinity) timer = setTimeout(step, wait);
    }
  }

  /** @param {State} state */
  async function load(state) {
    const wish = wishOf(state);
    const start = performance.now();
    isBusy = true;
    hasFailed = false;
    const change = await feed.load(state).catch((error) => {
      hasFailed = true;
      return feed.fail(reasonOf(error));
    });
    isBusy = false;
    loadedAt = performance.now();
    rest = Math.min((loadedAt - start) * REST_PER_REPLY_TIME, LONGEST_REST_MS);
    loaded = wishOf(store.state) === wish ? wish : "";
    store.update(loaded ? change : {}); // the render that follows takes the next step
  }

  store.subscribe(step);
  document.addEventListener("visibilitychange", step);
}
