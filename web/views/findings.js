// What has gone wrong, above the graph: a line for each fault, however often it has come.

import { formatAge, formatClock, formatCount, formatWeight } from "../format.js";
import { byUrgency, hangRank, isRecent } from "../state/findings.js";
import { findingLabel } from "../words.js";
import { makeCycleList } from "./cycle.js";
import { byId, make, setText } from "./dom.js";
import { makeStackList } from "./stack.js";

/** @import { Fold } from "../state/findings.js" */
/** @import { Store } from "../state/store.js" */

const FEW = 2;
const FEW_HANGS = 4;
const MOST = 100;

/** @param {number} seconds */
function formatSeconds(seconds) {
  return formatWeight(Math.round(seconds * 1e6));
}

class Line {
  #kind = make("strong", "finding-kind");
  #place = make("span", "finding-place");
  #location = make("span", "finding-location");
  #ongoing = make("span", "ongoing");
  #figures = make("span", "finding-figures");
  #summary = make("span", "finding-summary");
  #stack = make("ol", "stack");
  #showStack = makeStackList(this.#stack);
  #cycle = make("ol", "cycle");
  #showCycle = makeCycleList(this.#cycle);
  #title = make(
    "span",
    "finding-title",
    this.#kind,
    this.#place,
    this.#location,
    this.#ongoing,
    this.#figures,
  );
  #head = make("summary", "", this.#title, this.#summary);
  element = make("details", "finding", this.#head, this.#stack, this.#cycle);

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.element.ontoggle = redraw;
    this.#stack.ariaLabel = "Guilty stack, innermost frame first";
    this.#stack.tabIndex = 0;
    this.#cycle.ariaLabel = "Cycle of waits";
  }

  /** @param {Fold} fold @param {number} now */
  show(fold, now) {
    const { count, longest, ongoing, end } = fold;
    const isHang = hangRank(fold) > 0;
    const { kind, place, summary, stack, cycle, certain } = (isHang && ongoing) || longest;
    this.element.classList.toggle("hang", isHang);
    this.element.dataset.tone = isRecent(fold, now) ? "bad" : "idle";
    const label = findingLabel(kind);
    const title = certain === false ? `Likely ${label.toLowerCase()}` : label;
    setText(this.#kind, title);
    setText(this.#place, stack.length > 0 ? `in ${place.name}` : "");
    setText(this.#location, place.location);
    setText(this.#ongoing, ongoing ? "ongoing" : "");
    const length = formatSeconds(longest.seconds);
    const ago = ongoing ? "now" : `${formatAge(now - end)} ago`;
    const repeats = `${formatCount(count)} times · longest ${length} · latest ${ago}`;
    setText(this.#figures, count > 1 ? repeats : `${length} · ${ago}`);
    this.#figures.title = `${formatSeconds(fold.seconds)} in all, until ${formatClock(end)}`;
    const lead = `${title}: `;
    setText(this.#summary, summary.startsWith(lead) ? summary.slice(lead.length) : summary);
    this.#stack.hidden = cycle.length > 0;
    this.#cycle.hidden = cycle.length === 0;
    if (!this.element.open) return;
    this.#showStack(stack);
    this.#showCycle(cycle);
  }
}

/** @param {Store} store */
export function mountFindings(store) {
  const list = byId("finding-list");
  const more = byId("findings-more");
  const redraw = () => store.update({});
  /** @type {Map<string, Line>} */
  let lines = new Map();
  let showsAll = false;
  more.onclick = () => {
    showsAll = !showsAll;
    redraw();
  };

  store.subscribe(({ findings: { folds, dropped }, frozenAt, now }) => {
    const time = frozenAt ?? now;
    const isInUse = (/** @type {Fold} */ { key }) =>
      lines.get(key)?.element.matches("[open], :focus-within");
    const hangs = Math.min(FEW_HANGS, folds.filter(hangRank).length);
    const most = showsAll ? MOST : Math.max(FEW, hangs);
    const shown = byUrgency(folds, time).filter((fold, index) => index < most || isInUse(fold));
    const before = lines;
    lines = new Map(shown.map(({ key }) => [key, before.get(key) ?? new Line(redraw)]));
    for (const [key, { element }] of before) if (!lines.has(key)) element.remove();
    // Moving an element would take its focus, so the order waits while the user is there.
    const holdsOrder = list.matches(":hover, :focus-within");
    [...lines.values()].forEach((line, index) => {
      const { element } = line;
      line.show(shown[index], time);
      if (element.isConnected && (holdsOrder || list.children[index] === element)) return;
      list.insertBefore(element, list.children[index] ?? null);
    });

    const rest = folds.length - shown.length;
    byId("findings").hidden = folds.length === 0;
    more.hidden = !showsAll && rest === 0;
    setText(more, showsAll ? "Show fewer" : `Show ${formatCount(rest)} more`);
    const notes = [
      showsAll && rest > 0 && `${formatCount(rest)} lesser ones are in /api/v1/findings.`,
      dropped > 0 && `The counts leave out ${formatCount(dropped)} older findings.`,
    ];
    setText(byId("findings-note"), notes.filter(Boolean).join(" "));
  });
}
