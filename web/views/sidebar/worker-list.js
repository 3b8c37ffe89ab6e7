// The processes that share this page.

import {
  formatAge,
  formatBytes,
  formatClock,
  formatSeconds,
  formatShare,
  printable,
} from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { listTimeOf, paneOf } from "../../state/store.js";
import { byId, setText } from "../../widgets/dom-helpers.js";
import { TwoLineRow } from "../../widgets/two-line-row.js";
import { CursorList } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */
/** @typedef {State["processes"][number]} WorkerProcess */

const sorted = memo((/** @type {WorkerProcess[]} */ rows) =>
  [...rows].sort(
    (a, b) => Number(b.alive) - Number(a.alive) || a.started - b.started || a.pid - b.pid,
  ),
);

/** @param {WorkerProcess} worker @returns {[tone: string, text: string]} */
function healthOf({ alive, silent, died }) {
  if (died) return ["bad", "died"];
  if (!alive) return ["idle", "ended"];
  return silent ? ["warn", "silent"] : ["good", "alive"];
}

/** @param {TwoLineRow} row @param {WorkerProcess} worker @param {number} now */
function showWorker(row, worker, now) {
  const { pid, command, cpu, load, started, ended, rss } = worker;
  const [tone, state] = healthOf(worker);
  const seconds = (ended ?? now) - started;
  const share = load ?? cpu / Math.max(seconds, 1);
  const size = rss ? `${formatBytes(rss)} · ` : "";
  const detail = `${size}CPU ${formatShare(share)} · ${formatSeconds(cpu)} in ${formatAge(seconds)}`;
  row.show({ name: `pid ${pid}`, aside: printable(command), state, detail, share });
  row.state.dataset.tone = tone;
}

/** @param {WorkerProcess} worker */
function describe({
  parent,
  owner,
  started,
  ended,
  alive,
  silent,
  died,
  out_of_memory: isOutOfMemory,
}) {
  const ending = isOutOfMemory ? "was killed for memory" : died ? "died" : "ended";
  const sentences = [
    `Started at ${formatClock(started)} by pid ${parent}.`,
    ended && `It ${ending} at ${formatClock(ended)}, and its history is kept.`,
    owner && "It serves this page and keeps the history.",
    alive && silent && "It lives, but sends no samples: it may be stopped.",
  ];
  return sentences.filter(Boolean).join(" ");
}

/** Returns the list, for the keys. @param {Store} store @param {Actions} actions */
export function mountWorkerList(store, actions) {
  const list = new CursorList("workers", store, () => new TwoLineRow(), {
    items: ({ processes }) => sorted(processes),
    keyOf: ({ pid }) => pid,
    selected: ({ query }) => query.pid,
    onChoose: ({ pid }) => actions.toggleProcess(pid),
  });
  byId("worker-baseline").onclick = () =>
    list.current && actions.keepAsBaseline({ pid: list.current.pid, thread: null, call: null });

  store.subscribe((state) => {
    if (paneOf(state) !== "workers") return;
    const { items, current } = list;
    list.show((row, worker) => showWorker(row, worker, listTimeOf(state)));
    byId("worker-detail").hidden = !current;
    byId("worker-hint").hidden = items.length < 2;
    byId("worker-alone").hidden = items.length > 1;
    setText(byId("worker-name"), current ? `pid ${current.pid}` : "");
    setText(byId("worker-description"), current ? describe(current) : "");
  });
  return list;
}
