// The card that describes a box of the graph.

import { changeOf } from "../../analysis/significant-change.js";
import { formatChange, formatPer, formatShare, formatWeight } from "../../base/formatting.js";
import { locationOf } from "../../model/frame.js";
import { InvertedNode } from "../../model/inverted-tree.js";
import { frameWeightsOf } from "../../state/function-and-line-weights.js";
import { byId, make, makeMeter, makeRows, setText } from "../../widgets/dom-helpers.js";
import { groupNameOf } from "./canvas-painter.js";

/** @import { FrameKind } from "../../model/frame.js" */
/** @import { DisplayedProfile } from "../../state/displayed-profile.js" */
/** @import { Box } from "./box-layout.js" */
/** @typedef {[label: string, weight: string, share: string, length: number]} TooltipRow */

const OFFSET = 16;
const MARGIN = 8;

const KINDS = {
  own: "Your code",
  library: "Library",
  stdlib: "Standard library",
  native: "Native",
  marker: "Marker",
  operation: "Operation",
  query: "Query",
  root: "",
};

const CONTEXTS = new Map([
  ["class", "The class of yours for which the library's methods below it ran."],
  ["template", "The template, and its line, that was being rendered."],
  ["query", "The SQL that was being run, without its values."],
  ["import", "The module that was being imported."],
]);

const MARKERS = new Map([
  ["[gc]", "Time in Python's garbage collector, set off by the frame above."],
  ["[truncated]", "Stands for the middle of a stack over 1,000 frames deep, or for calls too brief to read from outside."],
  [
    "[unsampled]",
    "Time that the kernel charged but no Python stack explains: very short " +
      "threads, or work that runs in step with the kernel's tick.",
  ],
  ["[overflow]", "Time whose stack the profiler had no room for. A reset makes room."],
  ["[libraries]", "Stacks that have none of your code. Switch off My code to see them."],
  [
    "[threads]",
    "CPU time of a library's own threads. It is under the call that waits for them, if only one can be meant.",
  ],
  ["[liveflame]", "Time that the profiler itself used."],
]);

/**
 * @param {Box} box @param {DisplayedProfile} displayed
 * @returns {{name: string, kind: FrameKind | "", location: string, note: string}}
 */
function describe(box, { profile: { mode } }) {
  const name = groupNameOf(box);
  if (name) {
    const note = box.folded
      ? "Click to unfold them."
      : "Zoom in on their caller, or search for one.";
    return { name, kind: "", location: "", note };
  }
  const { frame } = box.node;
  let note = CONTEXTS.get(frame.context) ?? "";
  if (frame.kind === "marker")
    note = MARKERS.get(frame.name.replace(/^\[threads: .*/, "[threads]")) ?? "";
  if (frame.kind === "native" && /\+0x[\da-f]+$/.test(frame.name)) {
    note = "There is no symbol for this address. The library's debug symbols would name it.";
  }
  if (frame.kind === "root") {
    note = `All the ${mode.noun} on view.`;
  }
  return { name: frame.name, kind: frame.kind, location: locationOf(frame, frame.file), note };
}

/** @param {Box} box @param {DisplayedProfile} displayed @returns {{figures: TooltipRow[], verdict: string}} */
function weigh({ node, merged, folded }, displayed) {
  const { tree, comparison, profile } = displayed;
  const format = (/** @type {number} */ weight) => formatWeight(weight, profile.mode.unit);
  const sum = (/** @type {"total" | "shownSelf" | "before"} */ key) =>
    (merged ?? [node]).reduce((weight, each) => weight + each[key], 0);
  if (comparison) {
    const { before, after, change, isSignificant } = changeOf(
      sum("total"),
      sum("before"),
      comparison,
    );
    const most = Math.max(before, after);
    const ratio = before > 0 && after > 0 ? ` (×${(after / before).toPrecision(3)})` : "";
    const verdict = `${formatChange(change, comparison)}${ratio}${isSignificant ? "" : ": no clear change"}`;
    /** @type {TooltipRow[]} */
    const figures = [
      ["Before", formatPer(before, comparison), "", before / most],
      ["After", formatPer(after, comparison), "", after / most],
    ];
    return { figures, verdict };
  }
  /** @param {string} label @param {number} weight @returns {TooltipRow} */
  const figure = (label, weight) => {
    const share = weight / tree.root.total;
    return [label, format(weight), formatShare(share), share];
  };
  const total = figure("Total", sum("total"));
  // Read from callee to caller, a box has no weight of its own.
  if (node instanceof InvertedNode || folded) return { figures: [total], verdict: "" };
  const row = merged
    ? undefined
    : frameWeightsOf(displayed).find(
        ({ frame }) =>
          frame.functionKey === node.frame.functionKey &&
          (!displayed.lines || frame.line === node.frame.line),
      );
  // Among its callers and callees, the function's own box stands for all its calls.
  const isWhole = !node.isIn(tree) && node.depth === 1 && !displayed.lines;
  const self = isWhole && row ? row.self : sum("shownSelf");
  const isPart = row && (format(row.self) !== format(self) || format(row.total) !== total[1]);
  const verdict = isPart
    ? `In all stacks: total ${format(row.total)}, self ${format(row.self)}`
    : "";
  return { figures: [total, figure("Self", self)], verdict };
}

class WeightRow {
  #label = make("span", "muted");
  #meter = makeMeter();
  #weight = make("span", "");
  #share = make("strong", "");
  element = make("div", "", this.#label, this.#meter.element, this.#weight, this.#share);

  /** @param {TooltipRow} row */
  show([label, weight, share, length]) {
    setText(this.#label, label);
    setText(this.#weight, weight);
    setText(this.#share, share);
    this.#meter.show(length);
  }
}

export class Tooltip {
  #card = byId("tooltip");
  #showRows = makeRows(byId("tooltip-weights"), () => new WeightRow());

  hide() {
    this.#card.hidden = true;
  }

  /**
   * @param {Box} box @param {DisplayedProfile} displayed
   * @param {{x: number, y: number}} anchor in the window's coordinates
   */
  show(box, displayed, anchor) {
    const { name, kind, location, note } = describe(box, displayed);
    const { figures, verdict } = weigh(box, displayed);
    setText(byId("tooltip-name"), name);
    setText(byId("tooltip-location"), location);
    setText(byId("tooltip-note"), note);
    setText(byId("tooltip-verdict"), verdict);
    byId("tooltip-keys").hidden = !kind || kind === "root";
    const badge = byId("tooltip-kind");
    badge.dataset.kind = kind;
    setText(badge, kind && KINDS[kind]);
    this.#showRows(figures, (row, figure) => row.show(figure));

    const card = this.#card;
    card.hidden = false;
    const { offsetWidth, offsetHeight } = card;
    const left = Math.min(anchor.x + OFFSET, innerWidth - offsetWidth - MARGIN);
    const fitsBelow = anchor.y + OFFSET + offsetHeight + MARGIN < innerHeight;
    const top = fitsBelow ? anchor.y + OFFSET : anchor.y - OFFSET - offsetHeight;
    card.style.translate = `${Math.round(Math.max(MARGIN, left))}px ${Math.round(top)}px`;
  }
}
