// A file's source, with each line's weight in the profile that is shown.

import { formatShare, formatWeight, printable, printableSource } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { shortLocationOf, displayedOf } from "../../state/displayed-profile.js";
import { linesOf } from "../../state/function-and-line-weights.js";
import { evidenceOf } from "../../state/finding-rows.js";
import { paneOf } from "../../state/store.js";
import { byId, make, setBar, setText, setTitledText } from "../../widgets/dom-helpers.js";
import { VirtualList } from "../../widgets/virtual-list.js";
import { tokenize } from "./python-highlighting.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Mode } from "../../model/api-types.js" */
/** @import { Profile } from "../../state/displayed-profile.js" */
/** @import { FrameWeights } from "../../state/function-and-line-weights.js" */
/** @import { State, Store } from "../../state/store.js" */
/** @import { SyntaxToken } from "./python-highlighting.js" */
/** @typedef {{number: number, tokens: SyntaxToken[]}} CodeLine */

const ROW_HEIGHT = 20;
/** A file with any ending but those of Python is a template. */
const TEMPLATE = /\.(?!(?:py[wx]?|pxi|wsgi)$)\w+$/;

const linesOfText = memo(
  /** @param {string[]} text @param {string} path @returns {CodeLine[]} */
  (text, path) => {
    const lines = text.map(printableSource);
    /** @type {SyntaxToken[][]} */
    const coloured = TEMPLATE.test(path) ? lines.map((line) => [["", line]]) : tokenize(lines);
    return coloured.map((tokens, index) => ({ number: index + 1, tokens }));
  },
);

/** With no text, the lines that have weight are still worth listing. */
const linesOfWeights = memo(
  /** @param {Map<number, FrameWeights> | null} weights @returns {CodeLine[]} */
  (weights) =>
    [...(weights ?? [])]
      .sort(([a], [b]) => a - b)
      .map(([number, { frame }]) => ({ number, tokens: [["comment", `in ${frame.name}`]] })),
);

/** @param {FrameWeights} line @param {Mode} mode */
function describeWeight({ total, self, native = 0 }, mode) {
  const format = (/** @type {number} */ weight) => formatWeight(weight, mode.unit);
  return `${format(total)} of ${mode.noun} (self ${format(self)}${native ? `, native ${format(native)}` : ""})`;
}

class CodeRow {
  #bar = make("span", "bar");
  #share = make("span", "");
  #number = make("span", "line-number");
  #code = make("code", "");
  #weight = make("span", "line-weight", this.#bar, this.#share);
  element = make("div", "row line", this.#weight, this.#number, this.#code);

  #write = memo((/** @type {CodeLine} */ { number, tokens }) => {
    setText(this.#number, String(number));
    this.#code.replaceChildren(
      ...tokens.map(([kind, text]) => (kind ? make("span", kind, text) : text)),
    );
  });

  /** @param {CodeLine} line @param {FrameWeights | undefined} weight @param {Profile | undefined} profile @param {number} most */
  show(line, weight, profile, most) {
    this.#write(line);
    setText(this.#share, weight ? formatShare(weight.total / (profile?.tree.root.total ?? 0)) : "");
    setBar(this.#bar, weight ? weight.total / most : 0);
    this.#weight.title = weight && profile ? describeWeight(weight, profile.mode) : "";
  }
}

export class SourceView {
  #store;
  #actions;
  #list;
  /** The line that was last scrolled to, or chosen in sight. */
  #revealed = "";

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    this.#list = new VirtualList("source", store, () => new CodeRow(), ROW_HEIGHT);
    byId("source-close").onclick = actions.closeSource;
    byId("source-filter").onclick = () => this.choose();
    byId("source-callers").onclick = () => actions.focusOn(this.frame ?? null);
    store.subscribe((state) => this.#render(state));
  }

  /** The frame at the chosen line, if that has weight. */
  get frame() {
    return this.#weights()?.get(this.#store.state.sourceLine?.line ?? 0)?.frame;
  }

  /** @param {number} step */
  move(step) {
    const lines = this.#lines();
    const from = this.#current() ?? lines[0];
    if (from) this.#goTo(this.#list.step(lines, from, step));
  }

  /** @param {-1 | 1} way */
  moveToWeight(way) {
    const at = this.#store.state.sourceLine?.line ?? 0;
    const lines = this.#lines();
    const beyond = lines.filter(
      ({ number }) => (number - at) * way > 0 && this.#weights()?.has(number),
    );
    const next = beyond.at(way > 0 ? 0 : -1);
    if (next) this.#goTo(this.#list.step(lines, next, 0));
  }

  /** Filters by the line, or lifts that filter. */
  choose() {
    this.#actions.filterByLine(this.#isFiltered() ? null : this.#store.state.sourceLine);
  }

  #isFiltered() {
    const { sourceLine, lineFilter } = this.#store.state;
    return (
      lineFilter !== null &&
      lineFilter.path === sourceLine?.path &&
      lineFilter.line === sourceLine.line
    );
  }

  /** @param {CodeLine} line */
  #goTo({ number }) {
    const { sourceLine } = this.#store.state;
    if (!sourceLine) return;
    this.#revealed = this.#scrollKey(sourceLine.path, number);
    this.#actions.moveToLine(number);
  }

  /** A line may also leave sight when the list shrinks. @param {string} path @param {number} line */
  #scrollKey(path, line) {
    return `${path}:${line} ${this.#list.element.offsetHeight}`;
  }

  #weights() {
    const { state } = this.#store;
    const displayed = displayedOf(state);
    const path = state.sourceLine?.path;
    return displayed && path
      ? linesOf(displayed.profile, path, state.sourceFiles.get(path)?.text ?? null)
      : null;
  }

  #lines() {
    const { sourceLine, sourceFiles } = this.#store.state;
    const file = sourceLine && sourceFiles.get(sourceLine.path);
    if (!file) return [];
    return file.text ? linesOfText(file.text, sourceLine.path) : linesOfWeights(this.#weights());
  }

  #current() {
    return this.#lines().find(({ number }) => number === this.#store.state.sourceLine?.line);
  }

  /** @param {State} state */
  #render(state) {
    const { sourceLine, sourceFiles } = state;
    byId("source-pane").hidden = paneOf(state) !== null;
    byId("source-tools").hidden = this.#list.element.hidden = !sourceLine;
    setText(byId("source-name"), sourceLine ? shortLocationOf(state, sourceLine) : "Evidence");
    setTitledText(byId("source-path"), printable(sourceLine?.path ?? ""));
    const file = sourceLine && sourceFiles.get(sourceLine.path);
    const isGone = !sourceLine && state.recording && !evidenceOf(state);
    const note = isGone ? "That finding is no longer kept, or is another worker's." : file?.note;
    setText(byId("source-note"), sourceLine && !file ? "Loading…" : printable(note ?? ""));
    if (!sourceLine) {
      this.#revealed = "";
      return;
    }

    const [lines, current, weights] = [this.#lines(), this.#current(), this.#weights()];
    const profile = displayedOf(state)?.profile;
    const chosen = weights?.get(sourceLine.line);
    const none = `No ${profile?.mode.noun ?? "time"} on this line`;
    setText(byId("source-weight"), chosen && profile ? describeWeight(chosen, profile.mode) : none);
    byId("source-callers", HTMLButtonElement).disabled = !chosen;
    byId("source-filter", HTMLButtonElement).disabled = chosen?.frame.line === 0;
    byId("source-filter").ariaPressed = String(this.#isFiltered());

    if (current && this.#revealed !== this.#scrollKey(sourceLine.path, sourceLine.line)) {
      this.#revealed = this.#scrollKey(sourceLine.path, sourceLine.line);
      this.#list.centre(lines, current);
    }
    const most = [...(weights?.values() ?? [])].reduce((top, { total }) => Math.max(top, total), 0);
    this.#list.render(lines, current, (row, line) => {
      row.show(line, weights?.get(line.number), profile, most);
      row.element.ariaSelected = String(line === current);
      row.element.onclick = () => this.#goTo(line);
    });
  }
}
