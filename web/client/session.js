// Fills the store from the server: from the stream while live, and by request while frozen.

import { Replica } from "../state/replica.js";
import { treeOfProfile } from "../state/tree.js";
import { carryZoom } from "../state/zoom.js";
import { ApiError, getProfile, sendCommand, streamUrl } from "./api.js";
import { openStream } from "./stream.js";

/** @import { Profile, Query, Store } from "../state/store.js" */
/** @import { Message } from "./wire.js" */

/** @param {unknown} error */
function reasonOf(error) {
  return error instanceof ApiError ? error.message : "the service did not answer";
}

export class Session {
  #store;
  #replica = new Replica();
  #closeStream = () => {};

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    this.#subscribe();
  }

  /** @param {Partial<Query>} change */
  setQuery(change) {
    const query = { ...this.#store.state.query, ...change };
    this.#store.update({ query, error: null });
    const { frozenAt } = this.#store.state;
    if (frozenAt === null) this.#subscribe();
    else this.#loadFrozen(query, frozenAt);
  }

  toggleFreeze() {
    const { frozenAt, profile, query } = this.#store.state;
    if (frozenAt !== null) {
      this.#store.update({ frozenAt: null, error: null });
      this.#subscribe();
    } else if (profile) {
      this.#store.update({ frozenAt: profile.to });
      if (profile.query !== query) this.#loadFrozen(query, profile.to);
    }
  }

  /** @param {"start" | "stop" | "reset"} name */
  async command(name) {
    try {
      this.#store.update({ status: await sendCommand(name), error: null });
    } catch (error) {
      this.#store.update({ error: `Could not ${name}: ${reasonOf(error)}` });
      return;
    }
    if (name !== "reset") return;
    this.#store.update({ zoom: null });
    if (this.#store.state.frozenAt !== null) this.toggleFreeze();
  }

  #subscribe() {
    const { query } = this.#store.state;
    this.#closeStream();
    this.#closeStream = openStream(
      streamUrl(query),
      (message) => this.#receive(message, query),
      (link) => this.#store.update({ link }),
    );
  }

  /** @param {Message} message @param {Query} query */
  #receive(message, query) {
    const { status, from, to } = message;
    this.#store.update({ link: { kind: "open" }, status, now: to });
    // Frozen, only the status follows. Going live opens a new stream, so nothing is queued.
    if (this.#store.state.frozenAt !== null) return;
    if (query.thread && query.thread.pid !== status.pid) {
      this.setQuery({ thread: null }); // the service has restarted
      return;
    }
    if (message.type === "snapshot") this.#replica = new Replica();
    this.#replica.apply(message);
    this.#store.update({ threads: this.#replica.threads });
    this.#show({ tree: this.#replica.tree, from, to, query });
    if (this.#replica.isBloated) this.#subscribe();
  }

  /** @param {Query} query @param {number} frozenAt */
  async #loadFrozen(query, frozenAt) {
    const store = this.#store;
    const isWanted = () => store.state.query === query && store.state.frozenAt === frozenAt;
    try {
      const reply = await getProfile(query, frozenAt);
      if (!isWanted()) return;
      this.#show({ tree: treeOfProfile(reply, query.mode), from: reply.from, to: reply.to, query });
    } catch (error) {
      if (!isWanted()) return;
      // The controls go back to what the graph still shows.
      const shown = store.state.profile?.query ?? query;
      store.update({ query: shown, error: `Could not load that view: ${reasonOf(error)}` });
    }
  }

  /** @param {Profile} profile */
  #show(profile) {
    this.#store.update({ profile, zoom: carryZoom(this.#store.state.zoom, profile) });
  }
}
