// The operations, queries, imports and packages with most weight.

import { workRowsOf } from "../../state/heaviest-work-rows.js";
import { byId, make, makeRows, onPress, setLongText, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Store } from "../../state/store.js" */

class WorkButton {
  figure = make("strong", "heavy-line-figure");
  bar = make("span", "");
  kind = make("span", "work-kind");
  name = make("span", "heavy-line-name");
  aside = make("span", "heavy-line-location");
  button = make(
    "button",
    "heavy-line work",
    this.figure,
    make("span", "meter", this.bar),
    this.kind,
    this.name,
    this.aside,
  );
  element = make("li", "", this.button);
}

/** @param {Store} store @param {Actions} actions */
export function mountHeaviestWork(store, actions) {
  const showRows = makeRows(byId("heavy-work"), () => new WorkButton());
  store.subscribe((state) => {
    const rows = workRowsOf(state);
    byId("work").hidden = rows.length === 0;
    showRows(rows, (row, work) => {
      setText(row.figure, work.figure);
      setText(row.kind, work.kind);
      // A query's table comes before its end.
      setLongText(row.name, work.name, work.kind === "query" ? 0 : undefined);
      setText(row.aside, work.aside);
      row.bar.style.width = `${work.share * 100}%`;
      onPress(row.button, () => actions.showWork(work));
    });
  });
}
