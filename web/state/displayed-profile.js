// From what was recorded to what is drawn: leave out what is idle, regroup, compare, and invert.
// Each step is memoized, so a render that changes nothing of it costs nothing.

import { blamedFrame } from "../analysis/blamed-frame.js";
import { hideIdle } from "../analysis/idle-time.js";
import { comparisonOf } from "../analysis/significant-change.js";
import { startUpOf } from "../analysis/stack-contexts.js";
import { printable } from "../base/formatting.js";
import { memo } from "../base/memo.js";
import { codeLineOf, shortFileOf } from "../model/frame.js";
import { callersOf, invert } from "../model/inverted-tree.js";
import { isLevel } from "../model/modes.js";
import { isNarrowed } from "../model/query.js";
import { calleesOf, regrouping } from "../model/regrouped-tree.js";
import { findingsIn } from "./finding-rows.js";

/** @import { Comparison } from "../analysis/significant-change.js" */
/** @import { Mode } from "../model/api-types.js" */
/** @import { CallNode, CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Query } from "../model/query.js" */
/** @import { RegroupedTree } from "../model/regrouped-tree.js" */
/** @import { FocusedFunction, Recording, SourceLine, State } from "./store.js" */

/**
 * @typedef {{weight: number, name: string}} HiddenWeight `name` is of the function with most of it
 * @typedef {Recording & {hidden: HiddenWeight | null, startUp: number}} Profile by line, with its
 *   totals up to date. `hidden` is what is idle, and `startUp` is weighed even if it is shown.
 */

/**
 * @typedef {object} DisplayedProfile
 * @property {Profile} profile
 * @property {(Comparison & {baseline: Profile}) | null} comparison
 * @property {CallTree} tree regrouped; in a comparison it has both sides, each scaled
 * @property {boolean} lines
 */

/**
 * @typedef {object} Graph
 * @property {DisplayedProfile} displayed
 * @property {CallNode | null} top null if the function in focus has no time
 * @property {CallNode | null} callers of the function in focus, which go above it
 * @property {boolean} isInverted
 */

/** @param {CallTree} tree @param {SourceLine} sourceLine */
function hideOtherLines({ columns, frames }, { path, line }) {
  const { size, parent, frame, self, hidden } = columns;
  const isOnLine = frames.map((each) => each.line === line && each.path === path);
  const passes = new Uint8Array(size);
  for (let index = 0; index < size; index++) {
    passes[index] = Number(isOnLine[frame[index]] || passes[parent[index]]);
    if (!passes[index]) hidden[index] = self[index];
  }
}

/** The lines at which tasks pile up in the window, as one text, which `memo` can compare. @param {State} state */
function pileUpsOf(state) {
  if (state.recording?.mode.source !== "tasks") return "";
  const leaks = findingsIn(state, "task_leak", state.recording);
  return leaks.flatMap(({ stack }) => blamedFrame(stack) ?? []).map(codeLineOf).join("\n");
}

/**
 * @param {Recording} recording @param {SourceLine | null} lineFilter @param {boolean} hidesIdle
 * @param {boolean} hidesStartUp @param {string} pileUps @returns {Profile}
 */
function hideSamples(recording, lineFilter, hidesIdle, hidesStartUp, pileUps) {
  const { tree, query, mode } = recording;
  tree.columns.hidden.fill(0);
  if (lineFilter) hideOtherLines(tree, lineFilter);
  const isHidingIdle = hidesIdle && canHideIdle(query, mode, lineFilter);
  const name = isHidingIdle ? hideIdle(recording, pileUps.split("\n")) : "";
  const weight = name ? tree.weighted().reduce((sum, node) => sum + node.hidden, 0) : 0;
  // What start-up has allocated is still there.
  const startUpNodes = lineFilter || isLevel(mode) ? [] : startUpOf(tree);
  const startUp = startUpNodes.reduce((sum, node) => sum + node.self, 0);
  if (hidesStartUp) for (const node of startUpNodes) node.hidden = node.self;
  tree.sum();
  return { ...recording, hidden: weight > 0 ? { weight, name } : null, startUp };
}

/** Whoever narrows the profile has said what is wanted, idle or not. @param {Query} query @param {Mode | undefined} mode @param {SourceLine | null} lineFilter */
export function canHideIdle(query, mode, lineFilter) {
  if (!mode?.has_waits || lineFilter || query.call || query.label) return false;
  return mode.source === "tasks" || !isNarrowed(query);
}

const [hideInShown, hideInBaseline] = [memo(hideSamples), memo(hideSamples)];
const compare = memo(
  /**
   * @param {Profile} profile @param {State["operations"]} operations
   * @param {Profile} baseline @param {State["operations"]} earlier @param {State["per"]} per
   */
  (profile, operations, baseline, earlier, per) => ({
    ...comparisonOf(profile, operations, baseline, earlier, per),
    baseline,
  }),
);

/** A new source tree starts afresh, or else dead nodes would pile up. */
const regroupedTreeFor = memo(
  /** @type {(...args: [...Parameters<typeof regrouping>, CallTree, CallTree | undefined]) => RegroupedTree} */
  (regrouping),
);

const regroup = memo(
  /**
   * @param {Profile} profile @param {DisplayedProfile["comparison"]} comparison
   * @param {boolean} lines @param {boolean} ownOnly @param {boolean} byOperation
   * @param {string | null} kept the function in focus, which `ownOnly` must not merge away
   * @returns {DisplayedProfile}
   */
  (profile, comparison, lines, ownOnly, byOperation, kept) => {
    const unit = comparison ? "identity" : lines ? "line" : "function";
    const regrouped = regroupedTreeFor(
      unit,
      ownOnly,
      byOperation,
      kept,
      profile.tree,
      comparison?.baseline.tree,
    );
    const sides = [{ tree: profile.tree, scale: comparison?.afterScale ?? 1, isBefore: false }];
    if (comparison) {
      sides.push({ tree: comparison.baseline.tree, scale: comparison.beforeScale, isBefore: true });
    }
    const tree =
      unit === "line" && !ownOnly && byOperation ? profile.tree : regrouped.update(sides);
    return { profile, comparison, tree, lines: unit === "line" };
  },
);

/** @param {State} state @returns {DisplayedProfile | null} */
export function displayedOf(state) {
  const { recording, baseline, before, operations, per, ownOnly } = state;
  const { lineFilter, hidesIdle, hidesStartUp } = state;
  const hiding = /** @type {const} */ ([lineFilter, hidesIdle, hidesStartUp, pileUpsOf(state)]);
  if (!recording) return null;
  const profile = hideInShown(recording, ...hiding);
  const isReady = baseline && before?.recording.query.mode === recording.query.mode;
  // Against a window in which sampling was stopped, everything would seem to have grown.
  const earlier =
    isReady && before.recording.sampled !== 0 && hideInBaseline(before.recording, ...hiding);
  const comparison = earlier ? compare(profile, operations, earlier, before.operations, per) : null;
  const kept = (ownOnly && state.focus?.identity) || null;
  return regroup(profile, comparison, state.lines, ownOnly, groupsByOperation(state), kept);
}

/** Under the name of each, two operations would have no frame in common to compare. @param {State} state */
function groupsByOperation({ byOperation, baseline, query }) {
  return byOperation && (!baseline || (baseline.query?.label ?? null) === query.label);
}

/** `_tree` is an argument so that a new tree gets new callees. */
const focusing = memo(
  /** @param {CallTree} _tree @param {FocusedFunction} focus @param {boolean} isCompared @param {boolean} byLine */
  (_tree, { identity, firstLine }, isCompared, byLine) => {
    /** @param {Frame} frame */
    const isIt = (frame) =>
      frame.identity === identity && (isCompared || !firstLine || frame.firstLine === firstLine);
    return { isIt, callees: calleesOf(isIt, byLine) };
  },
);

const orient = memo(
  /** @param {DisplayedProfile} displayed @param {boolean} isInverted @param {FocusedFunction | null} focus @returns {Graph} */
  (displayed, isInverted, focus) => {
    const { tree } = displayed;
    if (!focus)
      return { displayed, top: isInverted ? invert(tree) : tree.root, callers: null, isInverted };
    const { isIt, callees } = focusing(tree, focus, displayed.comparison !== null, displayed.lines);
    const top = callees.update([{ tree, scale: 1, isBefore: false }]).root.children.at(0) ?? null;
    return { displayed, top, callers: top && callersOf(tree, top.frame, isIt), isInverted: false };
  },
);

/** @param {State} state @returns {Graph | null} */
export function graphOf(state) {
  const displayed = displayedOf(state);
  return displayed && orient(displayed, state.shape === "inverted", state.focus);
}

/** `file:line`, with the short name that the file's frames have. @param {State} state @param {SourceLine} sourceLine */
export function shortLocationOf({ recording }, { path, line }) {
  const frame = recording?.tree.frames.find((each) => each.path === path);
  return `${frame?.shortFile ?? printable(shortFileOf({ file: path }))}:${line}`;
}
