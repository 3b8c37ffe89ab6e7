// Keeps the lanes fresh while they are in sight, one request at a time.

import { chartOf, onEdges, showsLanes } from "../state/lanes.js";
import { getLanes, reasonOf } from "./api.js";

/** @import { Query, State, Store } from "../state/store.js" */

const FRESH_MS = 1000;
const REST_PER_REPLY_TIME = 5;
const LONGEST_REST_MS = 10000;

/** Equal for the states that need the same lanes. @param {State} state */
function wishOf({ query, frozenAt, status }) {
  return JSON.stringify([query.last, query.thread?.key, frozenAt, status?.pid]);
}

/**
 * The busiest threads, and the chosen one even if it is not among them.
 * @param {Query} query @param {number | null} frozenAt
 */
async function fetchChart({ last, thread }, frozenAt) {
  const reply = await getLanes({ last, thread: null }, frozenAt);
  if (!thread || reply.omitted === 0 || reply.lanes.some(({ id }) => id === thread.id)) {
    return chartOf(reply);
  }
  const { lanes, edges } = await getLanes({ last, thread }, frozenAt);
  return chartOf(
    reply,
    lanes.map((lane) => onEdges(lane, edges, reply.edges)),
  );
}

export class LaneLoader {
  #store;
  #loaded = "";
  #staleAt = 0;
  #isBusy = false;
  #timer = 0;

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    store.subscribe(() => this.#step());
    document.addEventListener("visibilitychange", () => this.#step());
  }

  #step() {
    const { state } = this.#store;
    clearTimeout(this.#timer);
    if (this.#isBusy || document.hidden || state.link.kind !== "open" || !showsLanes(state)) return;
    const isLoaded = wishOf(state) === this.#loaded;
    if (isLoaded && state.frozenAt !== null && !state.chartError) return;
    const wait = isLoaded ? this.#staleAt - performance.now() : 0;
    if (wait <= 0) this.#load(state);
    else this.#timer = setTimeout(() => this.#step(), wait);
  }

  /** @param {State} state */
  async #load(state) {
    const wish = wishOf(state);
    const start = performance.now();
    this.#isBusy = true;
    /** @type {Partial<State>} */
    let change;
    try {
      change = { chart: await fetchChart(state.query, state.frozenAt), chartError: null };
    } catch (error) {
      change = { chart: null, chartError: reasonOf(error) };
    }
    const end = performance.now();
    const rest = Math.min((end - start) * REST_PER_REPLY_TIME, LONGEST_REST_MS);
    this.#staleAt = end + Math.max(FRESH_MS, rest);
    this.#isBusy = false;
    const isWanted = wishOf(this.#store.state) === wish;
    this.#loaded = isWanted ? wish : "";
    this.#store.update(isWanted ? change : {}); // the render that follows takes the next step
  }
}
