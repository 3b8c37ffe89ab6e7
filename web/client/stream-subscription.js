// Follows the source's stream, which brings the status, the lists and, while the window is the
// latest, the profile. A hidden tab has no stream.

import { FindingLog } from "../analysis/finding-groups.js";
import { TaskGroupTracker } from "../analysis/task-groups.js";
import { DEFAULT_QUERY, queryKey } from "../model/query.js";
import { StreamReplica } from "../model/stream-replica.js";

/** @import { StreamMessage } from "../model/api-types.js" */
/** @import { Query } from "../model/query.js" */
/** @import { DataSource } from "../state/data-source.js" */
/** @import { State, Store } from "../state/store.js" */

/** @param {DataSource} source @param {Query} query */
export function isStreamed(source, { range, call }) {
  return source.isLive && !range && !call;
}

/** For the lists alone, the least profile will do. @param {State} state @returns {Query} */
function streamQuery({ source, query }) {
  return isStreamed(source, query) ? query : { ...DEFAULT_QUERY, last: 1, pid: query.pid };
}

/** Equal for the states that one stream can serve. @param {State} state */
function requestKeyOf(state) {
  const { source, query, frozenAt } = state;
  const kind = [source.id, isStreamed(source, query), frozenAt];
  return document.hidden ? "" : kind + queryKey(streamQuery(state));
}

export class StreamSubscription {
  #store;
  #replica = new StreamReplica();
  #findings = new FindingLog();
  #groups = new TaskGroupTracker();
  /** The source and the process whose groups are watched. */
  #watched = "";
  #requestKey = "";
  #closeStream = () => {};

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    const step = () => requestKeyOf(store.state) !== this.#requestKey && this.#subscribe();
    store.subscribe(step);
    document.addEventListener("visibilitychange", step);
    step();
  }

  reconnect() {
    this.#store.update({ connection: { kind: "connecting" } });
    this.#subscribe();
  }

  #subscribe() {
    const store = this.#store;
    const { source } = store.state;
    const query = streamQuery(store.state);
    const requestKey = (this.#requestKey = requestKeyOf(store.state));
    this.#closeStream();
    if (!requestKey) return;
    const watched = `${source.id} ${query.pid}`;
    if (watched !== this.#watched || !source.isLive) this.#groups = new TaskGroupTracker();
    this.#watched = watched;
    // Until the next render closes it, an old stream must not change what is held still.
    const isWanted = () => requestKeyOf(store.state) === requestKey;
    this.#closeStream = source.watch(
      query,
      (message) => isWanted() && this.#receive(message, query),
      (connection) => isWanted() && store.update({ connection }),
    );
  }

  /** @param {StreamMessage} message @param {Query} query */
  #receive(message, query) {
    const store = this.#store;
    const { status, from, to } = message;
    const ended = store.state.status?.pid;
    store.update({ connection: { kind: "open" }, status, now: to });
    if (ended !== undefined && ended !== status.pid && this.#forget(ended)) return;
    if (store.state.frozenAt !== null) return;
    if (message.type === "snapshot") {
      this.#replica = new StreamReplica();
      this.#findings = new FindingLog();
    }
    this.#replica.apply(message);
    const { tree, threads } = this.#replica;
    const { state } = store;
    const tasks = this.#groups.apply(message, tree);
    this.#findings.apply(message.findings, tree);
    store.update({
      threads,
      tasks,
      findings: this.#findings.findings,
      hasTasks: state.hasTasks || tasks.total + tasks.omitted > 0 || Boolean(status.tasks_note),
      prefersTasks: state.prefersTasks || tasks.total > threads.length,
    });
    if (isStreamed(state.source, state.query)) {
      store.update({ recording: { tree, from, to, query, hz: status.hz }, recordingError: null });
    }
    if (this.#replica.isBloated) this.#subscribe();
  }

  /**
   * Another process answers now, perhaps with other code. Returns whether the query has changed.
   * @param {number} pid the one that did
   */
  #forget(pid) {
    const { query } = this.#store.state;
    this.#store.update({ dump: null, sourceFiles: new Map(), evidence: null, slowdowns: [] });
    if (query.pid !== pid && query.thread?.pid !== pid) return false;
    this.#store.update({ query: { ...query, pid: null, thread: null } });
    return true;
  }
}
