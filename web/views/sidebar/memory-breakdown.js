// Each process's resident memory by kind, its peak, and the limit that would kill it.

import { formatBytes, formatShare, printable } from "../../base/formatting.js";
import { paneOf } from "../../state/store.js";
import {
  byId,
  make,
  makeMeter,
  makeRows,
  setText,
  setTitledText,
} from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { WireMemory } from "../../model/api-types.js" */
/** @import { State, Store } from "../../state/store.js" */

const NEAR_LIMIT = 0.8;
const MAX_PROCESSES = 50;

class KindRow {
  title = make("span", "");
  meter = makeMeter();
  bytes = make("strong", "");
  element = make("li", "", this.title, this.meter.element, this.bytes);
}

class ProcessMemory {
  #name = make("strong", "");
  #size = make("span", "muted");
  #limit = make("p", "memory-limit");
  #kinds = make("ul", "memory-kinds");
  #showKinds = makeRows(this.#kinds, () => new KindRow());
  element = make("li", "", make("h2", "", this.#name, " ", this.#size), this.#limit, this.#kinds);

  /** @param {WireMemory} process */
  show({ pid, rss, peak_rss: peak, limit, limit_used: used, kinds }) {
    const share = limit ? (used ?? rss) / limit : 0;
    setText(this.#name, `pid ${pid}`);
    setText(this.#size, `${formatBytes(rss)} resident, at most ${formatBytes(peak)}`);
    setText(
      this.#limit,
      limit
        ? `${formatShare(share)} of the limit of ${formatBytes(limit)} is in use.`
        : "No limit is set.",
    );
    this.#limit.dataset.tone = share >= NEAR_LIMIT ? "bad" : "idle";
    this.#showKinds(
      kinds.filter(({ bytes }) => bytes > 0),
      (row, { title, bytes }) => {
        setTitledText(row.title, printable(title));
        setText(row.bytes, formatBytes(bytes));
        row.meter.show(bytes / rss);
      },
    );
  }
}

/** @param {State} state */
function noteOf({ memory, memoryError, source }) {
  if (memoryError) return `Could not load the memory: ${memoryError}`;
  if (!memory) return "Loading…";
  if (memory.length > MAX_PROCESSES) return `These are the ${MAX_PROCESSES} largest processes.`;
  if (memory.length > 0) return "";
  return source.isLive ? "No process has reported its memory." : "This file has no such figures.";
}

/** @param {Store} store @param {Actions} actions */
export function mountMemory(store, actions) {
  const showRows = makeRows(byId("memory"), () => new ProcessMemory());
  const showHeap = byId("memory-heap");
  showHeap.onclick = () => actions.showHeap(null);
  store.subscribe((state) => {
    if (paneOf(state) !== "memory") return;
    const largest = [...(state.memory ?? [])].sort((a, b) => b.rss - a.rss);
    showHeap.hidden = !state.source.modes.some(({ name }) => name === "heap");
    setText(byId("memory-none"), noteOf(state));
    showRows(largest.slice(0, MAX_PROCESSES), (row, process) => row.show(process));
  });
}
