// Keeps one part of the state fresh: one request at a time, only while it is wanted, and never
// from a hidden tab. After a slow reply it backs off for longer.

import { runOf } from "../state/store.js";
import { ApiError, reasonOf } from "./http-requests.js";

/** @import { State, Store } from "../state/store.js" */

/**
 * @typedef {object} PolledRequest
 * @property {(state: State) => unknown} requestKey equal as JSON for the states that need the same
 *   reply; null while none is needed
 * @property {(state: State) => number} [refreshSeconds] how long a reply stays fresh; else for ever
 * @property {(state: State) => Promise<Partial<State>>} load
 * @property {(reason: string) => Partial<State>} [fail]
 * @property {(state: State) => boolean} [isReload] whether the state has an earlier reply for the
 *   same window. That stays if the service does not answer: it may be the last copy.
 */

const BACKOFF_PER_REPLY_TIME = 3;
const MAX_BACKOFF_MS = 10000;
const RETRY_MS = 5000;

/** @param {Store} store @param {PolledRequest} request */
export function poll(store, request) {
  let loaded = "";
  let loadedAt = 0;
  let backoffMs = 0;
  let hasFailed = false;
  let isBusy = false;
  let timer = 0;

  /** @param {State} state */
  function requestKeyOf(state) {
    const requestKey = request.requestKey(state);
    return requestKey === null
      ? ""
      : JSON.stringify([state.source.id, runOf(state.status), requestKey]);
  }

  /** @param {State} state */
  function msUntilDue(state) {
    if (requestKeyOf(state) !== loaded) return 0;
    if (!state.source.isLive) return Infinity;
    const fresh = hasFailed ? RETRY_MS : (request.refreshSeconds?.(state) ?? Infinity) * 1000;
    return loadedAt + Math.max(fresh, backoffMs) - performance.now();
  }

  function step() {
    const { state } = store;
    clearTimeout(timer);
    if (isBusy || document.hidden) return;
    if (!requestKeyOf(state)) loaded = "";
    else if (state.connection.kind === "open") {
      const wait = msUntilDue(state);
      if (wait <= 0) load(state);
      else if (wait < Infinity) timer = setTimeout(step, wait);
    }
  }

  /** @param {State} state */
  async function load(state) {
    const requestKey = requestKeyOf(state);
    const start = performance.now();
    isBusy = true;
    hasFailed = false;
    const change = await request.load(state).catch((error) => {
      hasFailed = true;
      if (!(error instanceof ApiError) && request.isReload?.(state)) return {};
      return request.fail?.(reasonOf(error)) ?? {};
    });
    isBusy = false;
    loadedAt = performance.now();
    backoffMs = Math.min((loadedAt - start) * BACKOFF_PER_REPLY_TIME, MAX_BACKOFF_MS);
    loaded = requestKeyOf(store.state) === requestKey ? requestKey : "";
    store.update(loaded ? change : {}); // the render that follows takes the next step
  }

  store.subscribe(step);
  document.addEventListener("visibilitychange", step);
}
