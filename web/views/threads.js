// The thread list. Only the rows in sight exist, so thousands of threads cost no more than ten.

import { formatAge, formatClock, formatCount } from "../format.js";
import { locationOf } from "../state/frame.js";
import { inspectedThread, listedThreads, tellingFrame } from "../state/threads.js";
import { stateLabel } from "../words.js";
import { byId, make, setText, setValue } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { Thread } from "../state/replica.js" */
/** @import { State, Store } from "../state/store.js" */

const ROW_HEIGHT = 48;

class Row {
  #name = make("span", "thread-name");
  #gil = make("span", "gil", "GIL");
  #state = make("span", "thread-state");
  #where = make("span", "thread-where");
  #age = make("span", "thread-age");
  element = make("div", "thread", this.#name, this.#gil, this.#state, this.#where, this.#age);

  constructor() {
    this.element.role = "option";
    this.element.style.height = `${ROW_HEIGHT}px`;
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
  #list = byId("threads");
  #spacer = byId("threads-spacer");
  #search = byId("thread-search", HTMLInputElement);
  /** @type {Row[]} */
  #rows = [];
  #store;
  #actions;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    const redraw = () => store.update({});
    this.#list.onscroll = redraw;
    new ResizeObserver(redraw).observe(this.#list);
    this.#search.oninput = () => actions.searchThreads(this.#search.value);
    store.subscribe((state) => this.#render(state));
  }

  /** @param {number} step */
  move(step) {
    const { state } = this.#store;
    const listed = listedThreads(state.threads, state.threadSearch);
    const from = inspectedThread(state);
    if (!from) return;
    const index = Math.max(0, Math.min(listed.length - 1, listed.indexOf(from) + step));
    const list = this.#list;
    const least = (index + 1) * ROW_HEIGHT - list.clientHeight;
    list.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(least, list.scrollTop));
    this.#actions.inspect(listed[index]);
  }

  choose() {
    const thread = inspectedThread(this.#store.state);
    if (thread) this.#actions.toggleThread(thread);
  }

  /** @param {State} state */
  #render(state) {
    const { threads, threadSearch, query } = state;
    const listed = listedThreads(threads, threadSearch);
    const inspected = inspectedThread(state);
    const list = this.#list;
    setValue(this.#search, threadSearch);
    const shown = listed === threads ? "" : `${formatCount(listed.length)} of `;
    setText(byId("thread-count"), shown + formatCount(threads.length));
    byId("threads-none").hidden = listed.length > 0 || threads.length === 0;

    this.#spacer.style.height = `${listed.length * ROW_HEIGHT}px`;
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT));
    const inSight = listed.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 1);
    for (const row of this.#rows.splice(inSight.length)) row.element.remove();
    inSight.forEach((thread, offset) => {
      const row = (this.#rows[offset] ??= new Row());
      const { element } = row;
      if (!element.isConnected) this.#spacer.append(element);
      row.show(thread, state.frozenAt ?? state.now);
      element.style.top = `${(first + offset) * ROW_HEIGHT}px`;
      element.ariaPosInSet = String(first + offset + 1);
      element.ariaSetSize = String(listed.length);
      element.ariaSelected = String(thread.key === query.thread?.key);
      element.classList.toggle("inspected", thread === inspected);
      element.onclick = () => this.#actions.toggleThread(thread);
    });
    const isInSight = inspected && inSight.includes(inspected);
    list.setAttribute("aria-activedescendant", isInSight ? `thread-${inspected.key}` : "");
  }
}
