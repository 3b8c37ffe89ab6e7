// The processes that share this page.

import {
  formatAge,
  formatClock,
  formatSeconds,
  formatShare,
  printable,
} from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { paneOf } from "../../state/store.js";
import { byId, make, makePressable, setText } from "../../widgets/dom-helpers.js";
import { VirtualList, markOption } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */
/** @typedef {State["processes"][number]} WorkerProcess */

const sorted = memo((/** @type {WorkerProcess[]} */ rows) =>
  [...rows].sort(
    (a, b) => Number(b.alive) - Number(a.alive) || a.started - b.started || a.pid - b.pid,
  ),
);

/** @param {WorkerProcess} worker @returns {[tone: string, text: string]} */
function healthOf({ alive, silent }) {
  if (!alive) return ["idle", "ended"];
  return silent ? ["warn", "silent"] : ["good", "alive"];
}

class WorkerRow {
  #name = make("span", "row-name");
  #command = make("span", "row-aside");
  #state = make("span", "row-state");
  #figures = make("span", "row-where");
  #bar = make("span", "");
  element = make(
    "div",
    "row pair",
    make("div", "", this.#name, this.#command, this.#state),
    make("div", "", this.#figures, make("span", "meter", this.#bar)),
  );
  setAction = makePressable(this.element);

  /** @param {WorkerProcess} worker @param {number} now */
  show(worker, now) {
    const { pid, command, cpu, load, started, ended } = worker;
    const [tone, health] = healthOf(worker);
    const seconds = (ended ?? now) - started;
    const share = load ?? cpu / Math.max(seconds, 1);
    setText(this.#name, `pid ${pid}`);
    setText(this.#command, printable(command));
    setText(this.#state, health);
    this.#state.dataset.tone = tone;
    setText(
      this.#figures,
      `CPU ${formatShare(share)} · ${formatSeconds(cpu)} in ${formatAge(seconds)}`,
    );
    this.#bar.style.width = `${Math.min(1, share) * 100}%`;
  }
}

/** @param {WorkerProcess} worker */
function describe({ parent, owner, started, ended, alive, silent }) {
  const sentences = [
    `Started at ${formatClock(started)} by pid ${parent}.`,
    ended && `It ended at ${formatClock(ended)}, and its history is kept.`,
    owner && "It serves this page and keeps the history.",
    alive && silent && "It lives, but sends no samples: it may be stopped.",
  ];
  return sentences.filter(Boolean).join(" ");
}

export class WorkersView {
  #store;
  #actions;
  #list;
  /** The pid that the keyboard is on. @type {number | null} */
  #cursor = null;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    this.#list = new VirtualList(
      byId("workers"),
      () => new WorkerRow(),
      () => store.update({}),
    );
    byId("worker-baseline").onclick = () => {
      const pid = this.#current()?.pid;
      if (pid) actions.keepAsBaseline({ pid, thread: null, call: null });
    };
    store.subscribe((state) => this.#render(state));
  }

  /** @param {number} step */
  move(step) {
    const from = this.#current();
    if (from) this.#cursor = this.#list.step(sorted(this.#store.state.processes), from, step).pid;
    this.#store.update({});
  }

  choose(worker = this.#current()) {
    if (!worker) return;
    this.#cursor = worker.pid;
    this.#actions.toggleProcess(worker.pid);
  }

  #current() {
    const { processes, query } = this.#store.state;
    const rows = sorted(processes);
    return rows.find(({ pid }) => pid === (this.#cursor ?? query.pid)) ?? rows.at(0);
  }

  /** @param {State} state */
  #render(state) {
    if (paneOf(state) !== "workers") return;
    const [rows, current] = [sorted(state.processes), this.#current()];
    this.#list.render(rows, current, (row, worker, index) => {
      row.show(worker, state.frozenAt ?? state.now);
      markOption(row.element, "worker", index, rows.length, worker.pid === state.query.pid);
      row.setAction(() => this.choose(worker));
    });
    byId("worker-detail").hidden = !current;
    byId("worker-hint").hidden = rows.length < 2;
    byId("worker-alone").hidden = rows.length > 1;
    setText(byId("worker-name"), current ? `pid ${current.pid}` : "");
    setText(byId("worker-description"), current ? describe(current) : "");
  }
}
