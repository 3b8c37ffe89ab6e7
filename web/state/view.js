// From what was recorded to what is drawn: leave out what is idle, regroup, compare, and turn.
// Each step is remembered, so a render that changes nothing of it costs nothing.

import { comparisonOf } from "./compare.js";
import { hideIdle } from "./idle.js";
import { callersOf, invert } from "./inverted.js";
import { memo } from "./memo.js";
import { calleesOf, regrouping } from "./projection.js";
import { isNarrowed } from "./query.js";
import { hideParked } from "./waits.js";

/** @import { Comparison } from "./compare.js" */
/** @import { Findings } from "./findings.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Parked } from "./groups.js" */
/** @import { Projection } from "./projection.js" */
/** @import { Thread } from "./replica.js" */
/** @import { Focus, Recording, Spot, State } from "./store.js" */
/** @import { Node, Tree } from "./tree.js" */

/**
 * @typedef {{weight: number, name: string}} Hidden `name` is of the place that has most of it
 * @typedef {Recording & {hidden: Hidden | null}} Profile by line, with its totals up to date
 */

/**
 * @typedef {object} View
 * @property {Profile} profile
 * @property {Comparison | null} comparison
 * @property {Tree} tree regrouped; in a comparison it has both sides, each scaled
 * @property {boolean} lines
 */

/**
 * @typedef {object} Graph
 * @property {View} view
 * @property {Node | null} top null if the function in focus has no time
 * @property {Node | null} callers of the function in focus, which go above it
 * @property {boolean} isInverted
 */

/** @param {Tree} tree @param {Spot} spot */
function hideAllBut({ columns, frames }, { path, line }) {
  const { size, parent, frame, self, hidden } = columns;
  const isIt = frames.map((each) => each.line === line && each.path === path);
  const passes = new Uint8Array(size);
  for (let index = 0; index < size; index++) {
    passes[index] = Number(isIt[frame[index]] || passes[parent[index]]);
    if (!passes[index]) hidden[index] = self[index];
  }
}

/**
 * @param {Recording} recording @param {Spot | null} through
 * @param {readonly Thread[] | null} threads @param {Findings | null} findings
 * @param {Parked[] | null} parked @returns {Profile}
 */
function sift(recording, through, threads, findings, parked) {
  const { tree, from, query } = recording;
  tree.columns.hidden.fill(0);
  let name = "";
  if (through) hideAllBut(tree, through);
  if (parked)
    name = hideParked(
      tree,
      query.nest,
      parked.filter(({ until }) => until > from),
    );
  if (threads)
    name = hideIdle(
      recording,
      threads.filter(({ key }) => !findings?.suspects.has(key)),
    );
  tree.sum();
  const weight = name ? tree.weighted().reduce((sum, node) => sum + node.hidden, 0) : 0;
  return { ...recording, hidden: weight > 0 ? { weight, name } : null };
}

/** Whoever narrows the view has said what is wanted, idle or not. @param {State} state */
export function canHideIdle({ query, through }) {
  if (through || query.call || query.label) return false;
  return query.mode === "tasks" || (query.mode === "wall" && !isNarrowed(query));
}

function makeSifter() {
  const remembered = memo(sift);
  /** @param {Recording} recording @param {State} state */
  return (recording, state) => {
    const { query } = recording;
    const { threads, tasks, findings } = recording.lists ?? state;
    const hides = state.hidesIdle && canHideIdle({ ...state, query });
    if (!hides) return remembered(recording, state.through, null, null, null);
    if (query.mode === "tasks") return remembered(recording, null, null, null, tasks.parked);
    return remembered(recording, null, threads, findings, null);
  };
}

const [siftShown, siftBaseline] = [makeSifter(), makeSifter()];
const compare = memo(comparisonOf);

/** A new source tree starts afresh, or else dead nodes would pile up. */
const projectionFor = memo(
  /** @type {(...args: [...Parameters<typeof regrouping>, Tree, Tree | undefined]) => Projection} */
  (regrouping),
);

const regroup = memo(
  /**
   * @param {Profile} profile @param {Comparison | null} comparison
   * @param {boolean} lines @param {boolean} ownOnly @returns {View}
   */
  (profile, comparison, lines, ownOnly) => {
    const unit = comparison ? "identity" : lines ? "line" : "function";
    const projection = projectionFor(unit, ownOnly, profile.tree, comparison?.baseline.tree);
    const sides = [{ tree: profile.tree, scale: comparison?.afterScale ?? 1, isBefore: false }];
    if (comparison) {
      sides.push({ tree: comparison.baseline.tree, scale: comparison.beforeScale, isBefore: true });
    }
    const tree = unit === "line" && !ownOnly ? profile.tree : projection.update(sides);
    return { profile, comparison, tree, lines: unit === "line" };
  },
);

/** @param {State} state @returns {View | null} */
export function viewOf(state) {
  const { recording, baseline, before, operations, per } = state;
  if (!recording) return null;
  const profile = siftShown(recording, state);
  const isReady = baseline && before?.recording.query.mode === recording.query.mode;
  const comparison = isReady
    ? compare(profile, operations, siftBaseline(before.recording, state), before.operations, per)
    : null;
  return regroup(profile, comparison, state.lines, state.ownOnly);
}

const focusing = memo(
  /** @param {Tree} _tree @param {Focus} focus @param {boolean} isCompared */
  (_tree, { identity, firstLine }, isCompared) => {
    /** @param {Frame} frame */
    const isIt = (frame) =>
      frame.identity === identity && (isCompared || !firstLine || frame.firstLine === firstLine);
    return { isIt, callees: calleesOf(isIt) };
  },
);

const turn = memo(
  /** @param {View} view @param {boolean} isInverted @param {Focus | null} focus @returns {Graph} */
  (view, isInverted, focus) => {
    const { tree } = view;
    if (!focus)
      return { view, top: isInverted ? invert(tree) : tree.root, callers: null, isInverted };
    const { isIt, callees } = focusing(tree, focus, view.comparison !== null);
    const top = callees.update([{ tree, scale: 1, isBefore: false }]).root.children.at(0) ?? null;
    return { view, top, callers: top && callersOf(tree, top.frame, isIt), isInverted: false };
  },
);

/** @param {State} state @returns {Graph | null} */
export function graphOf(state) {
  const view = viewOf(state);
  return view && turn(view, state.shape === "inverted", state.focus);
}
