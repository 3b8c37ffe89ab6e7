// The two rankings at the top: what the service works on, and the user's heaviest lines.

import { printableSource } from "../../base/formatting.js";
import { lineInText, locationOf } from "../../model/frame.js";
import { heavyLineRowsOf } from "../../state/heaviest-line-rows.js";
import { workRowsOf } from "../../state/heaviest-work-rows.js";
import {
  byId,
  make,
  makeMeter,
  makeRows,
  onPress,
  setLongText,
  setText,
} from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { HeavyLineRow } from "../../state/heaviest-line-rows.js" */
/** @import { Work } from "../../state/heaviest-work-rows.js" */
/** @import { State, Store } from "../../state/store.js" */

class RankedRow {
  #figure = make("strong", "ranked-figure");
  #meter = makeMeter();
  name = make("span", "ranked-name");
  aside = make("span", "ranked-aside");
  button = make("button", "ranked", this.#figure, this.#meter.element, this.name, this.aside);
  element = make("li", "", this.button);

  /** @param {{figure: string, share: number}} row */
  showWeight({ figure, share }) {
    setText(this.#figure, figure);
    this.#meter.show(share);
  }
}

class WorkRow extends RankedRow {
  #kind = this.button.insertBefore(make("span", "work-kind"), this.name);

  /** @param {Work & {figure: string, share: number}} work @param {Actions} actions */
  show(work, actions) {
    this.showWeight(work);
    setText(this.#kind, work.kind);
    // A query loses its end, not its middle, which has the table's name.
    setLongText(this.name, work.name, work.kind === "query" ? 0 : undefined);
    setText(this.aside, work.aside);
    onPress(this.button, () => actions.showWork(work));
  }
}

class LineRow extends RankedRow {
  #code = this.button.appendChild(make("code", ""));

  /** @param {HeavyLineRow} row @param {State} state @param {Actions} actions */
  show(row, { sourceFiles }, actions) {
    const { frame, stack } = row;
    const text = sourceFiles.get(frame.path)?.text;
    const line = lineInText(frame, text);
    const code = printableSource(text?.[line - 1]?.trim() ?? "");
    const location = locationOf({ ...frame, line });
    const isNamedByFile = frame.name === frame.shortFile; // a template
    this.showWeight(row);
    setText(this.name, isNamedByFile ? location : frame.name);
    setText(this.aside, isNamedByFile ? "" : location);
    setText(this.#code, code);
    this.button.classList.toggle("waits", stack !== undefined);
    this.button.title = stack ? "The line at which most tasks wait, using no CPU" : code;
    onPress(this.button, () => (stack ? actions.showStack(stack) : actions.showLine(frame)));
  }
}

/** @param {Store} store @param {Actions} actions */
export function mountRankings(store, actions) {
  const showWork = makeRows(byId("heavy-work"), () => new WorkRow());
  const showLines = makeRows(byId("heavy-lines"), () => new LineRow());
  const more = byId("rankings-more");
  more.onclick = actions.toggleRankings;

  store.subscribe((state) => {
    const work = workRowsOf(state);
    byId("work").hidden = work.length === 0;
    showWork(work, (row, item) => row.show(item, actions));

    const { title, rows: lines, none } = heavyLineRowsOf(state);
    more.hidden = lines.length === 0;
    setText(more, state.ranksMore ? "Fewer" : "More");
    setText(byId("heavy-lines-title"), title);
    setText(byId("heavy-lines-none"), lines.length > 0 ? "" : none);
    showLines(lines, (row, line) => row.show(line, state, actions));
  });
}
