// The thread list.

import { blamedFrameAt } from "../../analysis/blamed-frame.js";
import { formatAge, formatClock } from "../../base/formatting.js";
import { locationOf } from "../../model/frame.js";
import { stateLabel } from "../../model/thread.js";
import { paneOf } from "../../state/store.js";
import { inspectedThread, listedThreads } from "../../state/thread-rows.js";
import { byId, make, makeNotice, setText, setValue } from "../../widgets/dom-helpers.js";
import { makeStackList } from "../../widgets/stack-list.js";
import { VirtualList, markOption } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Thread } from "../../model/thread.js" */
/** @import { State, Store } from "../../state/store.js" */

class ThreadRow {
  #name = make("span", "row-name");
  #process = make("span", "row-aside");
  #gil = make("span", "gil", "GIL");
  #state = make("span", "row-state");
  #where = make("span", "row-where");
  #age = make("span", "row-age");
  element = make(
    "div",
    "row pair",
    make("div", "", this.#name, this.#process, this.#gil, this.#state),
    make("div", "", this.#where, this.#age),
  );

  constructor() {
    this.#gil.title = "Holds the GIL";
  }

  /** @param {Thread} thread @param {number} now @param {boolean} namesProcess */
  show({ pid, name, holdsGil, state, since, leaf }, now, namesProcess) {
    setText(this.#name, name);
    setText(this.#process, namesProcess ? String(pid) : "");
    this.#gil.hidden = !holdsGil;
    this.#state.dataset.state = state;
    setText(this.#state, stateLabel(state));
    const frame = blamedFrameAt(leaf);
    setText(this.#where, frame ? `${frame.name} · ${locationOf(frame)}` : "no Python frame");
    setText(this.#age, formatAge(now - since));
    this.#age.title = `Since ${formatClock(since)}`;
  }
}

export class ThreadsView {
  #search = byId("thread-search", HTMLInputElement);
  #dump = byId("dump", HTMLButtonElement);
  #showDumpNotice = makeNotice(byId("banner-dump"));
  #showStack;
  #list;
  #store;
  #actions;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    const redraw = () => store.update({});
    this.#list = new VirtualList(byId("threads"), () => new ThreadRow(), redraw);
    this.#search.oninput = () => actions.searchThreads(this.#search.value);
    this.#showStack = makeStackList(byId("stack"), actions.showFrame);
    this.#dump.onclick = actions.dump;
    store.subscribe((state) => this.#render(state));
  }

  /** @param {number} step */
  move(step) {
    const { state } = this.#store;
    const listed = listedThreads(state);
    const from = inspectedThread(state);
    if (from) this.#actions.inspect(this.#list.step(listed, from, step));
  }

  choose() {
    const thread = inspectedThread(this.#store.state);
    if (thread) this.#actions.toggleThread(thread);
  }

  /** @param {State} state */
  #render(state) {
    if (paneOf(state) !== "threads") return;
    const { dump, threadSearch, query } = state;
    const threads = dump?.threads ?? state.threads;
    const listed = listedThreads(state);
    const inspected = inspectedThread(state);
    setValue(this.#search, threadSearch);
    setText(byId("stack-title"), dump ? "Mixed stack" : "Stack");
    setText(byId("stack-thread"), inspected ? `${inspected.name} · ${inspected.id}` : "");
    this.#showStack(inspected?.leaf.path());
    byId("threads-none").hidden = listed.length > 0 || threads.length === 0;
    this.#dump.hidden = !state.source.isLive;
    this.#dump.disabled = state.connection.kind !== "open";
    setText(this.#dump, state.isDumping ? "Dumping" : dump ? "Dump again" : "Native dump");
    this.#showDumpNotice(
      dump && {
        title: `Dump of ${formatClock(dump.at)}`,
        text: "",
        action: ["Close", this.#actions.closeDump],
      },
    );

    const hasWorkers = threads.at(0)?.pid !== threads.at(-1)?.pid;
    this.#list.render(listed, inspected, (row, thread, index) => {
      const { element } = row;
      row.show(thread, dump?.at ?? state.frozenAt ?? state.now, hasWorkers);
      markOption(element, "thread", index, listed.length, thread.key === query.thread?.key);
      element.onclick = () => this.#actions.toggleThread(thread);
    });
  }
}
