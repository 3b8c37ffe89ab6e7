// What is wrong, at the top of the page: a line for each fault, one click from its evidence.

import { formatCount } from "../../base/formatting.js";
import { findingRowsOf, pastWindowOf } from "../../state/finding-rows.js";
import { byId, make, makeRows, onPress, setLongText, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { FindingRow } from "../../state/finding-rows.js" */
/** @import { State, Store } from "../../state/store.js" */

const COLLAPSED_ROWS = 4;
const MAX_ROWS = 100;
/** Up to this many findings have room for a second line each. */
const MAX_TWO_LINE_ROWS = 2;

class FindingButton {
  #title = make("strong", "finding-title");
  #subject = make("span", "finding-subject");
  #location = make("span", "finding-location");
  #ongoing = make("span", "ongoing");
  #summary = make("span", "finding-summary");
  #figure = make("span", "");
  #aside = make("span", "finding-aside");
  #button = make("button", "finding");

  element = make("li", "", this.#button);

  constructor() {
    const what = make("span", "finding-what", this.#title, this.#subject, this.#location);
    const figures = make("span", "finding-figures", this.#figure, this.#aside);
    what.append(this.#ongoing);
    this.#button.append(what, this.#summary, figures);
  }

  /** @param {FindingRow} row @param {Actions} actions */
  show({ tone, subject, figures, finding }, actions) {
    const { title, summary, blame, ongoing } = finding;
    this.#button.dataset.tone = tone;
    this.#button.title = summary;
    setText(this.#title, title);
    setLongText(this.#subject, subject);
    setText(this.#location, blame.location);
    setText(this.#ongoing, ongoing ? "ongoing" : "");
    setText(this.#summary, summary);
    const [figure] = figures.split(" · "); // a narrow line has room for the first only
    setText(this.#figure, figure);
    setText(this.#aside, figures.slice(figure.length));
    onPress(this.#button, () => actions.showFinding(finding));
  }
}

/** What an empty list means. No data is never all clear. @param {State} state @returns {[tone: string, title: string, text: string]} */
function emptyListText(state) {
  const { connection, status, source, query, threads, recording } = state;
  if (!source.hasFindings) return ["idle", "Not known", "This profile was saved without findings."];
  if (!source.isLive) return ["good", "No findings", "None was made while this was recorded."];
  if (connection.kind === "connecting") return ["pending", "", ""];
  if (connection.kind !== "open")
    return ["idle", "Not known", "There is no connection to the service."];
  if (pastWindowOf(state)) {
    if (!recording) return ["pending", "", ""];
    if (recording.sampled) return ["good", "No findings", "None was made in this window."];
    return ["idle", "Not known", "Nothing was recorded in this window."];
  }
  if (query.pid !== null && threads.length === 0)
    return [
      "idle",
      "Not known",
      `Worker ${query.pid} has ended, or sends nothing. Others may have findings.`,
    ];
  if (!status?.sampling) return ["idle", "Not watching", "Findings are made only while sampling."];
  return ["good", "No findings", "Watching for hangs, slowdowns, leaks and contention."];
}

/** @param {Store} store @param {Actions} actions */
export function mountFindingList(store, actions) {
  const list = byId("finding-list");
  const more = byId("findings-more");
  const emptyNote = byId("no-findings");
  const showRows = makeRows(list, () => new FindingButton());
  /** The keys of the rows, as they are listed. @type {string[]} */
  let order = [];
  let showsAll = false;
  more.onclick = () => {
    showsAll = !showsAll;
    store.redraw();
  };

  store.subscribe((state) => {
    const rows = findingRowsOf(state);
    // A line must not move away from under the pointer or the focus.
    if (list.matches(":hover, :has(:focus-visible)")) {
      const rank = (/** @type {FindingRow} */ { key }) =>
        order.indexOf(key) + 1 || order.length + 1;
      rows.sort((a, b) => rank(a) - rank(b));
    }
    const shown = rows.slice(0, showsAll ? MAX_ROWS : COLLAPSED_ROWS);
    order = shown.map(({ key }) => key);
    showRows(shown, (button, row) => button.show(row, actions));
    list.classList.toggle("two-line", rows.length <= MAX_TWO_LINE_ROWS);
    list.hidden = rows.length === 0;

    const rest = rows.length - shown.length;
    const { dropped } = state.findings;
    more.hidden = rows.length <= COLLAPSED_ROWS;
    setText(more, showsAll ? "Show fewer" : `Show ${formatCount(rest)} more`);
    const notes = [
      showsAll && rest > 0 && `${formatCount(rest)} lesser ones are in /api/v1/findings.`,
      dropped > 0 && `The counts leave out ${formatCount(dropped)} older findings.`,
    ];
    setText(byId("findings-note"), notes.filter(Boolean).join(" "));

    const [tone, title, text] = emptyListText(state);
    emptyNote.hidden = rows.length > 0;
    emptyNote.dataset.tone = tone;
    emptyNote.title = text;
    setText(byId("no-findings-title"), title);
    setText(byId("no-findings-text"), text);
  });
}
