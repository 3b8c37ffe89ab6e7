// The heaviest lines of the user's code, or those that grew, with their text.

import { locationOf } from "../state/frame.js";
import { headlineOf } from "../state/headline.js";
import { byId, make, makePressable, setText, showItems } from "./dom.js";

/** @import { Actions } from "../actions/index.js" */
/** @import { Row } from "../state/headline.js" */
/** @import { State, Store } from "../state/store.js" */

class Line {
  #figure = make("strong", "culprit-figure");
  #bar = make("span", "");
  #name = make("span", "culprit-name");
  #location = make("span", "culprit-location");
  #code = make("code", "");
  #button = make("button", "culprit", this.#figure, make("span", "meter", this.#bar));
  #setAction = makePressable(this.#button);
  element = make("li", "", this.#button);

  constructor() {
    this.#button.append(this.#name, this.#location, this.#code);
  }

  /** @param {Row} row @param {State} state @param {Actions} actions */
  show({ frame, figure, share, stack }, { texts }, actions) {
    const code = texts.get(frame.path)?.text?.[frame.line - 1]?.trim() ?? "";
    setText(this.#figure, figure);
    setText(this.#name, frame.name);
    setText(this.#location, locationOf(frame));
    setText(this.#code, code);
    this.#bar.style.width = `${share * 100}%`;
    this.#button.classList.toggle("waits", stack !== undefined);
    this.#button.title = stack ? "The line at which most tasks wait, using no CPU" : code;
    this.#setAction(() => (stack ? actions.showStack(stack) : actions.showLine(frame)));
  }
}

/** @param {Store} store @param {Actions} actions */
export function mountHeadline(store, actions) {
  /** @type {Line[]} */
  const lines = [];
  store.subscribe((state) => {
    const { title, rows, none } = headlineOf(state);
    setText(byId("headline-title"), title);
    setText(byId("headline-none"), rows.length > 0 ? "" : none);
    showItems(
      byId("culprits"),
      lines,
      rows,
      () => new Line(),
      (line, row) => line.show(row, state, actions),
    );
  });
}
