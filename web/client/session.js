// Fills the store from the server: from the stream while live, and by request while frozen.

import { FindingLog } from "../state/findings.js";
import { GroupWatch } from "../state/groups.js";
import { Replica, threadsOfDump } from "../state/replica.js";
import { treeOfProfile } from "../state/tree.js";
import { hideParked } from "../state/waits.js";
import { carryZoom } from "../state/zoom.js";
import { getDump, getProfile, reasonOf, sendCommand, streamUrl } from "./api.js";
import { openStream } from "./stream.js";

/** @import { Profile, Query, Store } from "../state/store.js" */
/** @import { Message } from "./wire.js" */

/** @param {Query} query */
function shapeOf({ mode, nest }) {
  return mode === "tasks" ? `tasks ${nest}` : "threads";
}

export class Session {
  #store;
  #replica = new Replica();
  #findings = new FindingLog();
  #groups = new GroupWatch();
  #closeStream = () => {};

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    this.#subscribe();
  }

  reconnect() {
    this.#store.update({ link: { kind: "connecting" } });
    this.#subscribe();
  }

  /** @param {Partial<Query>} change */
  setQuery(change) {
    const query = { ...this.#store.state.query, ...change };
    if (query.mode === "tasks") query.state = null; // task time has none
    // A task's chain starts at its coroutine, so no path leads across these changes.
    const isReshaped = shapeOf(query) !== shapeOf(this.#store.state.query);
    this.#store.update({ query, error: null, ...(isReshaped && { zoom: null }) });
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

  toggleParked() {
    const { hidesParked, profile } = this.#store.state;
    this.#store.update({ hidesParked: !hidesParked });
    if (profile) this.#show(profile);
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

  /** @param {boolean} native */
  async setNative(native) {
    const { status, now } = this.#store.state;
    if (!status?.sampling) return; // the request would start it
    // A start without `seconds` would cancel a timed stop.
    const seconds = status.stops_at ? Math.max(0.01, status.stops_at - now).toFixed(3) : undefined;
    try {
      this.#store.update({ status: await sendCommand("start", { native, seconds }), error: null });
    } catch (error) {
      this.#store.update({ error: `Could not switch native frames: ${reasonOf(error)}` });
    }
  }

  async dump() {
    const store = this.#store;
    if (store.state.isDumping) return;
    store.update({ isDumping: true, pane: "threads" });
    try {
      const threads = threadsOfDump((await getDump()).threads);
      store.update({ dump: { at: store.state.now, threads }, error: null });
    } catch (error) {
      store.update({ error: `Could not dump the threads: ${reasonOf(error)}` });
    }
    store.update({ isDumping: false });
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
    if (status.pid !== this.#store.state.status?.pid) this.#store.update({ dump: null });
    this.#store.update({ link: { kind: "open" }, status, now: to });
    // Frozen, only the status follows. Going live opens a new stream, so nothing is queued.
    if (this.#store.state.frozenAt !== null) return;
    if (query.thread && query.thread.pid !== status.pid) {
      this.setQuery({ thread: null }); // the service has restarted
      return;
    }
    if (message.type === "snapshot") {
      this.#replica = new Replica();
      this.#findings = new FindingLog();
    }
    this.#replica.apply(message);
    this.#store.update({ threads: this.#replica.threads });
    this.#receiveTasks(message);
    this.#show({ tree: this.#replica.tree, from, to, query });
    if (this.#replica.isBloated) this.#subscribe();
  }

  /** @param {Message} message */
  #receiveTasks(message) {
    const { tree, threads } = this.#replica;
    const { state } = this.#store;
    const tasks = this.#groups.apply(message, tree);
    this.#findings.apply(message.findings, tree);
    this.#store.update({
      tasks,
      findings: this.#findings.findings,
      hasTasks:
        state.hasTasks || tasks.total + tasks.omitted > 0 || Boolean(message.status.tasks_note),
      pane: state.pane ?? (tasks.total > threads.length ? "tasks" : null),
    });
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

  /** @param {Omit<Profile, "hidden">} view */
  #show({ tree, from, to, query }) {
    const { zoom, tasks, hidesParked } = this.#store.state;
    const parked = hidesParked ? tasks.parked.filter(({ until }) => until > from) : [];
    const hidden = query.mode === "tasks" ? hideParked(tree, query, parked) : null;
    const profile = { tree, from, to, query, hidden };
    this.#store.update({ profile, zoom: carryZoom(zoom, profile) });
  }
}
