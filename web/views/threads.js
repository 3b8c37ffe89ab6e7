// The thread list.

import { formatAge, formatClock, formatCount } from "../format.js";
import { locationOf } from "../state/frame.js";
import { inspectedThread, listedThreads, tellingFrame } from "../state/threads.js";
import { stateLabel } from "../words.js";
import { byId, make, makeNotice, setText, setValue } from "./dom.js";
import { VirtualList } from "./list.js";

/** @import { Actions } from "../actions.js" */
/** @import { Thread } from "../state/replica.js" */
/** @import { State, Store } from "../state/store.js" */

class Row {
  #name = make("span", "row-name");
  #gil = make("span", "gil", "GIL");
  #state = make("span", "row-state");
  #where = make("span", "row-where");
  #age = make("span", "row-age");
  element = make("div", "row thread", this.#name, this.#gil, this.#state, this.#where, this.#age);

  constructor() {
    this.element.role = "option";
    this.#gil.title = "Holds the GIL";
  }

  /** @param {Thread} thread @param {number} now */
  show({ key, name, holdsGil, state, since, leaf }, now) {
    this.element.id = `thread-${key}`;
    setText(this.#name, name);
    this.#gil.hidden = !holdsGil;
    this.#state.dataset.state = state;
    setText(this.#state, stateLabel(state));
    const frame = tellingFrame(leaf);
    setText(this.#where, frame ? `${frame.name} · ${locationOf(frame)}` : "no Python frame");
    setText(this.#age, formatAge(now - since));
    this.#age.title = `Since ${formatClock(since)}`;
  }
}

export class ThreadsView {
  #search = byId("thread-search", HTMLInputElement);
  #dump = byId("dump", HTMLButtonElement);
  #showDumpNotice = makeNotice(byId("banner-dump"));
  #list;
  #store;
  #actions;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    const redraw = () => store.update({});
    this.#list = new VirtualList(byId("threads"), () => new Row(), redraw);
    this.#search.oninput = () => actions.searchThreads(this.#search.value);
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
    const { dump, threadSearch, query } = state;
    const threads = dump?.threads ?? state.threads;
    const listed = listedThreads(state);
    const inspected = inspectedThread(state);
    setValue(this.#search, threadSearch);
    const shown = listed === threads ? "" : `${formatCount(listed.length)} of `;
    setText(byId("thread-count"), shown + formatCount(threads.length));
    byId("threads-none").hidden = listed.length > 0 || threads.length === 0;
    this.#dump.disabled = state.link.kind !== "open";
    setText(this.#dump, state.isDumping ? "Dumping" : dump ? "Dump again" : "Native dump");
    this.#showDumpNotice(
      dump && {
        title: `Dump of ${formatClock(dump.at)}`,
        text: "",
        action: ["Close", this.#actions.closeDump],
      },
    );

    this.#list.render(listed, inspected, (row, thread, index) => {
      const { element } = row;
      row.show(thread, dump?.at ?? state.frozenAt ?? state.now);
      element.ariaPosInSet = String(index + 1);
      element.ariaSetSize = String(listed.length);
      element.ariaSelected = String(thread.key === query.thread?.key);
      element.onclick = () => this.#actions.toggleThread(thread);
    });
  }
}
