// A file's source, with each line's weight in the profile on view.

import { formatShare, formatWeight, printable } from "../format.js";
import { memo } from "../state/memo.js";
import { tokenize } from "../state/syntax.js";
import { viewOf } from "../state/view.js";
import { linesOf } from "../state/weights.js";
import { MODES } from "../words.js";
import { byId, make, setText } from "./dom.js";
import { VirtualList } from "./list.js";

/** @import { Actions } from "../actions/index.js" */
/** @import { State, Store } from "../state/store.js" */
/** @import { Token } from "../state/syntax.js" */
/** @import { Tally } from "../state/weights.js" */
/** @typedef {{number: number, tokens: Token[]}} Line */

const ROW_HEIGHT = 20;
const LONGEST_LINE = 1000;

const linesOfText = memo(
  /** @param {string[]} text @returns {Line[]} */
  (text) =>
    tokenize(
      text.map((line) => printable(line.slice(0, LONGEST_LINE).replaceAll("\t", "    "))),
    ).map((tokens, index) => ({ number: index + 1, tokens })),
);

/** With no text, the lines that have weight are still worth listing. */
const linesOfWeights = memo(
  /** @param {Map<number, Tally> | null} weights @returns {Line[]} */
  (weights) =>
    [...(weights ?? [])]
      .sort(([a], [b]) => a - b)
      .map(([number, { frame }]) => ({ number, tokens: [["comment", `in ${frame.name}`]] })),
);

class Row {
  #bar = make("span", "bar");
  #share = make("span", "");
  #number = make("span", "line-number");
  #code = make("code", "");
  #weight = make("span", "line-weight", this.#bar, this.#share);
  element = make("div", "row line", this.#weight, this.#number, this.#code);

  #write = memo((/** @type {Line} */ { number, tokens }) => {
    setText(this.#number, String(number));
    this.#code.replaceChildren(
      ...tokens.map(([kind, text]) => (kind ? make("span", kind, text) : text)),
    );
  });

  constructor() {
    this.element.role = "option";
  }

  /** @param {Line} line @param {Tally | undefined} weight @param {number} whole @param {number} most */
  show(line, weight, whole, most) {
    this.#write(line);
    setText(this.#share, weight ? formatShare(weight.total / whole) : "");
    this.#bar.style.width = `${weight ? (100 * weight.total) / most : 0}%`;
    this.#weight.title = weight
      ? `Total ${formatWeight(weight.total)}, self ${formatWeight(weight.self)}`
      : "";
  }
}

export class SourceView {
  #store;
  #actions;
  #list;
  /** The spot that was last scrolled to, or chosen in sight. */
  #revealed = "";

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    this.#list = new VirtualList(
      byId("source"),
      () => new Row(),
      () => store.update({}),
      ROW_HEIGHT,
    );
    byId("source-close").onclick = actions.closeSource;
    byId("source-filter").onclick = () => this.choose();
    byId("source-callers").onclick = () => actions.focusOn(this.frame ?? null);
    store.subscribe((state) => this.#render(state));
  }

  /** The frame at the chosen line, if that has weight. */
  get frame() {
    return this.#weights()?.get(this.#store.state.spot?.line ?? 0)?.frame;
  }

  /** @param {number} step */
  move(step) {
    const lines = this.#lines();
    const from = this.#current() ?? lines[0];
    if (from) this.#goTo(this.#list.step(lines, from, step));
  }

  /** @param {-1 | 1} way */
  moveToWeight(way) {
    const at = this.#store.state.spot?.line ?? 0;
    const lines = this.#lines();
    const beyond = lines.filter(
      ({ number }) => (number - at) * way > 0 && this.#weights()?.has(number),
    );
    const next = beyond.at(way > 0 ? 0 : -1);
    if (next) this.#goTo(this.#list.step(lines, next, 0));
  }

  /** Filters by the line, or lifts that filter. */
  choose() {
    this.#actions.filterByLine(this.#isFiltered() ? null : this.#store.state.spot);
  }

  #isFiltered() {
    const { spot, through } = this.#store.state;
    return through !== null && through.path === spot?.path && through.line === spot.line;
  }

  /** @param {Line} line */
  #goTo({ number }) {
    const { spot } = this.#store.state;
    if (!spot) return;
    this.#revealed = this.#sightOf(spot.path, number);
    this.#actions.moveSpot(number);
  }

  /** A line may also leave sight when the list shrinks. @param {string} path @param {number} line */
  #sightOf(path, line) {
    return `${path}:${line} ${this.#list.element.offsetHeight}`;
  }

  #weights() {
    const { state } = this.#store;
    const view = viewOf(state);
    return view && state.spot && linesOf(view.profile, state.spot.path);
  }

  #lines() {
    const { spot, texts } = this.#store.state;
    const file = spot && texts.get(spot.path);
    if (!file) return [];
    return file.text ? linesOfText(file.text) : linesOfWeights(this.#weights());
  }

  #current() {
    return this.#lines().find(({ number }) => number === this.#store.state.spot?.line);
  }

  /** @param {State} state */
  #render(state) {
    const { spot, texts, evidence } = state;
    byId("source-pane").hidden = !spot && !evidence;
    byId("source-tools").hidden = this.#list.element.hidden = !spot;
    const path = printable(spot?.path ?? "");
    setText(
      byId("source-name"),
      spot ? `${path.slice(path.lastIndexOf("/") + 1)}:${spot.line}` : "Evidence",
    );
    setText(byId("source-path"), path);
    byId("source-path").title = path;
    const file = spot && texts.get(spot.path);
    setText(byId("source-note"), spot && !file ? "Loading…" : printable(file?.note ?? ""));
    if (!spot) {
      this.#revealed = "";
      return;
    }

    const [lines, current, weights] = [this.#lines(), this.#current(), this.#weights()];
    const profile = viewOf(state)?.profile;
    const time = MODES[(profile ?? state).query.mode];
    const chosen = weights?.get(spot.line);
    const figures =
      chosen && `${formatWeight(chosen.total)} of ${time} (self ${formatWeight(chosen.self)})`;
    setText(byId("source-weight"), figures ?? `No ${time} on this line`);
    byId("source-callers", HTMLButtonElement).disabled = !chosen;
    byId("source-filter").ariaPressed = String(this.#isFiltered());

    if (current && this.#revealed !== this.#sightOf(spot.path, spot.line)) {
      this.#revealed = this.#sightOf(spot.path, spot.line);
      this.#list.centre(lines, current);
    }
    const most = [...(weights?.values() ?? [])].reduce((top, { total }) => Math.max(top, total), 0);
    this.#list.render(lines, current, (row, line) => {
      row.show(line, weights?.get(line.number), profile?.tree.root.total ?? 0, most);
      row.element.id = `line-${line.number}`;
      row.element.ariaSelected = String(line === current);
      row.element.onclick = () => this.#goTo(line);
    });
  }
}
