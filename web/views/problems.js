// What is wrong, at the top of the page: a line for each fault, one click from its evidence.

import { formatCount } from "../format.js";
import { problemsOf } from "../state/problems.js";
import { byId, make, makePressable, setText, showItems } from "./dom.js";

/** @import { Actions } from "../actions/index.js" */
/** @import { Problem } from "../state/problems.js" */
/** @import { State, Store } from "../state/store.js" */

const FEW = 4;
const MOST = 100;
/** So few have room for a second line each. */
const ROOMY = 2;

class Line {
  #title = make("strong", "problem-title");
  #subject = make("span", "problem-subject");
  #location = make("span", "problem-location");
  #ongoing = make("span", "ongoing");
  #summary = make("span", "problem-summary");
  #figure = make("span", "");
  #aside = make("span", "problem-aside");
  #button = make("button", "problem");
  #setAction = makePressable(this.#button);
  element = make("li", "", this.#button);

  constructor() {
    const what = make(
      "span",
      "problem-what",
      this.#title,
      this.#subject,
      this.#location,
      this.#ongoing,
    );
    this.#button.append(
      what,
      this.#summary,
      make("span", "problem-figures", this.#figure, this.#aside),
    );
  }

  /** @param {Problem} problem @param {Actions} actions */
  show({ tone, title, subject, location, isOngoing, summary, figures, evidence }, actions) {
    this.#button.dataset.tone = tone;
    this.#button.title = summary;
    setText(this.#title, title);
    setText(this.#subject, subject);
    setText(this.#location, location);
    setText(this.#ongoing, isOngoing ? "ongoing" : "");
    setText(this.#summary, summary);
    const [figure] = figures.split(" · "); // a narrow line has room for the first only
    setText(this.#figure, figure);
    setText(this.#aside, figures.slice(figure.length));
    this.#setAction(() => actions.showEvidence(evidence));
  }
}

/** What an empty list means. @param {State} state @returns {[tone: string, title: string, text: string]} */
function calmOf({ link, status, source, query, frozenAt }) {
  const sought = "blocked loop, hang or slow call";
  if (!source.isLive) return ["good", "No findings", `This profile has no ${sought}.`];
  if (link.kind !== "open") return ["idle", "Not known", "There is no connection to the service."];
  if (query.range && frozenAt === null)
    return ["good", "No findings", `There was no ${sought} in this window.`];
  if (!status?.sampling) return ["idle", "Not watching", "Findings are made only while sampling."];
  return [
    "good",
    "No findings",
    `Watching for a ${sought}, tasks that pile up, and routes that turn slow.`,
  ];
}

/** @param {Store} store @param {Actions} actions */
export function mountProblems(store, actions) {
  const list = byId("problem-list");
  const more = byId("problems-more");
  const calm = byId("calm");
  /** @type {Line[]} */
  const lines = [];
  /** The keys, as they are listed. @type {string[]} */
  let order = [];
  let showsAll = false;
  more.onclick = () => {
    showsAll = !showsAll;
    store.update({});
  };

  store.subscribe((state) => {
    const problems = problemsOf(state);
    // A line must not move away from under the pointer or the focus.
    if (list.matches(":hover, :has(:focus-visible)")) {
      const rank = (/** @type {Problem} */ { key }) => order.indexOf(key) + 1 || order.length + 1;
      problems.sort((a, b) => rank(a) - rank(b));
    }
    const shown = problems.slice(0, showsAll ? MOST : FEW);
    order = shown.map(({ key }) => key);
    showItems(
      list,
      lines,
      shown,
      () => new Line(),
      (line, problem) => line.show(problem, actions),
    );
    list.classList.toggle("roomy", problems.length <= ROOMY);
    list.hidden = problems.length === 0;

    const rest = problems.length - shown.length;
    const { dropped } = state.findings;
    more.hidden = problems.length <= FEW;
    setText(more, showsAll ? "Show fewer" : `Show ${formatCount(rest)} more`);
    const notes = [
      showsAll && rest > 0 && `${formatCount(rest)} lesser ones are in /api/v1/findings.`,
      dropped > 0 && `The counts leave out ${formatCount(dropped)} older findings.`,
    ];
    setText(byId("problems-note"), notes.filter(Boolean).join(" "));

    const [tone, title, text] = calmOf(state);
    calm.hidden = problems.length > 0;
    calm.dataset.tone = tone;
    setText(byId("calm-title"), title);
    setText(byId("calm-text"), text);
  });
}
