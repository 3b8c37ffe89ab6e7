// Follows the source's stream, which brings the status, the lists and, while the window is the
// latest, the profile. A hidden tab has no stream.

import { FindingLog } from "../analysis/finding-groups.js";
import { TaskGroupTracker } from "../analysis/task-groups.js";
import { modeNamed, modesOf } from "../model/modes.js";
import { DEFAULT_QUERY, fitQuery, queryKey } from "../model/query.js";
import { StreamReplica } from "../model/stream-replica.js";
import { activeQuery, runOf } from "../state/store.js";
import { DEFAULT_TASK_LIST } from "../state/task-rows.js";
import { afterRestart } from "./restart.js";

/** @import { StreamMessage } from "../model/api-types.js" */
/** @import { Query } from "../model/query.js" */
/** @import { State, Store } from "../state/store.js" */

/** Until the service has listed its modes, only the default query is sure to be accepted. @param {State} state */
export function isStreamed(state) {
  const { mode, nest, range, call } = activeQuery(state);
  const isAccepted = state.source.modes.length > 0 || (mode === DEFAULT_QUERY.mode && !nest);
  return state.source.isLive && isAccepted && !range && !call;
}

/** For the lists alone, the smallest profile will do. @param {State} state @returns {Query} */
function streamQuery(state) {
  return isStreamed(state) ? state.query : { ...DEFAULT_QUERY, last: 1, pid: state.query.pid };
}

/** Equal for the states that one stream can serve. @param {State} state */
function requestKeyOf(state) {
  const kind = [state.source.id, isStreamed(state), state.frozenAt];
  return document.hidden ? "" : kind + queryKey(streamQuery(state));
}

export class StreamSubscription {
  #store;
  #replica = new StreamReplica();
  #findings = new FindingLog();
  #groups = new TaskGroupTracker();
  /** The source and the process that the lists are of. */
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
    if (watched !== this.#watched)
      store.update({ dump: null, taskList: DEFAULT_TASK_LIST, taskPages: new Map() });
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
    const { status, from, to, sampled } = message;
    const { source } = store.state;
    if (store.state.status && runOf(store.state.status) !== runOf(status)) {
      store.update(afterRestart(store.state, status.started ?? to));
      this.#watched = "";
      this.#subscribe();
      return;
    }
    const hasProfile = isStreamed(store.state);
    const isFirst = source.modes.length === 0;
    if (source.isLive) source.modes = modesOf(status);
    if (isFirst) store.update({ query: fitQuery(store.state.query, source.modes) });
    if (status.format_table) store.update({ formats: status.format_table });
    store.update({ connection: { kind: "open" }, status, now: to, settled: message.settled ?? to });
    if (store.state.frozenAt !== null) return;
    if (message.type === "snapshot") {
      this.#replica = new StreamReplica();
      this.#findings = new FindingLog(status.finding_table);
    }
    this.#replica.apply(message);
    const { tree, threads } = this.#replica;
    const { state } = store;
    this.#findings.apply(message.findings, tree);
    const tasks = this.#groups.apply(message, tree, this.#findings.findings.rows);
    store.update({
      threads,
      tasks,
      findings: this.#findings.findings,
      hasTasks: state.hasTasks || tasks.total + tasks.omitted > 0 || Boolean(status.tasks_note),
      prefersTasks: state.prefersTasks || tasks.total > threads.length,
    });
    if (hasProfile) {
      const mode = modeNamed(source.modes, query.mode);
      store.update({ recording: { tree, from, to, sampled, query, mode }, recordingError: null });
    }
    if (this.#replica.isBloated) this.#subscribe();
  }
}
