// The heaviest lines of the user's code, or those that grew, with their text.

import { lineInText, locationOf } from "../../model/frame.js";
import { heavyLineRowsOf } from "../../state/heaviest-line-rows.js";
import { byId, make, makeRows, onPress, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { HeavyLineRow } from "../../state/heaviest-line-rows.js" */
/** @import { State, Store } from "../../state/store.js" */

class HeavyLineButton {
  #figure = make("strong", "heavy-line-figure");
  #bar = make("span", "");
  #name = make("span", "heavy-line-name");
  #location = make("span", "heavy-line-location");
  #code = make("code", "");
  #button = make("button", "heavy-line", this.#figure, make("span", "meter", this.#bar));

  element = make("li", "", this.#button);

  constructor() {
    this.#button.append(this.#name, this.#location, this.#code);
  }

  /** @param {HeavyLineRow} row @param {State} state @param {Actions} actions */
  show({ frame, figure, share, stack }, { sourceFiles }, actions) {
    const text = sourceFiles.get(frame.path)?.text;
    const line = lineInText(frame, text);
    const code = text?.[line - 1]?.trim() ?? "";
    setText(this.#figure, figure);
    const location = locationOf({ ...frame, line });
    const isNamedByFile = frame.name === frame.shortFile; // a template
    setText(this.#name, isNamedByFile ? location : frame.name);
    setText(this.#location, isNamedByFile ? "" : location);
    setText(this.#code, code);
    this.#bar.style.width = `${share * 100}%`;
    this.#button.classList.toggle("waits", stack !== undefined);
    this.#button.title = stack ? "The line at which most tasks wait, using no CPU" : code;
    onPress(this.#button, () => (stack ? actions.showStack(stack) : actions.showLine(frame)));
  }
}

/** @param {Store} store @param {Actions} actions */
export function mountHeaviestLines(store, actions) {
  const showRows = makeRows(byId("heavy-lines"), () => new HeavyLineButton());
  const more = byId("rankings-more");
  more.onclick = actions.toggleRankings;
  store.subscribe((state) => {
    const { title, rows, none } = heavyLineRowsOf(state);
    more.hidden = rows.length === 0;
    setText(more, state.ranksMore ? "Fewer" : "More");
    setText(byId("heavy-lines-title"), title);
    setText(byId("heavy-lines-none"), rows.length > 0 ? "" : none);
    showRows(rows, (button, row) => button.show(row, state, actions));
  });
}
