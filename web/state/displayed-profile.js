// From what was recorded to what is drawn: leave out what is idle, regroup, compare, and invert.
// Each step is memoized, so a render that changes nothing of it costs nothing.

import { hideIdleTasks } from "../analysis/idle-tasks.js";
import { hideIdleThreads } from "../analysis/idle-threads.js";
import { comparisonOf } from "../analysis/significant-change.js";
import { printable } from "../base/formatting.js";
import { memo } from "../base/memo.js";
import { shortFileOf } from "../model/frame.js";
import { callersOf, invert } from "../model/inverted-tree.js";
import { isNarrowed } from "../model/query.js";
import { calleesOf, regrouping } from "../model/regrouped-tree.js";

/** @import { Findings } from "../analysis/finding-groups.js" */
/** @import { Comparison } from "../analysis/significant-change.js" */
/** @import { IdleTaskGroup } from "../analysis/task-groups.js" */
/** @import { Mode } from "../model/api-types.js" */
/** @import { CallNode, CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Query } from "../model/query.js" */
/** @import { RegroupedTree } from "../model/regrouped-tree.js" */
/** @import { Thread } from "../model/thread.js" */
/** @import { FocusedFunction, Recording, SourceLine, State } from "./store.js" */

/**
 * @typedef {{weight: number, name: string}} HiddenWeight `name` is of the function with most of it
 * @typedef {Recording & {hidden: HiddenWeight | null}} Profile by line, with its totals up to date
 */

/**
 * @typedef {object} View
 * @property {Profile} profile
 * @property {(Comparison & {baseline: Profile}) | null} comparison
 * @property {CallTree} tree regrouped; in a comparison it has both sides, each scaled
 * @property {boolean} lines
 */

/**
 * @typedef {object} Graph
 * @property {View} view
 * @property {CallNode | null} top null if the function in focus has no time
 * @property {CallNode | null} callers of the function in focus, which go above it
 * @property {boolean} isInverted
 */

/** @param {CallTree} tree @param {SourceLine} sourceLine */
function hideOtherLines({ columns, frames }, { path, line }) {
  const { size, parent, frame, self, hidden } = columns;
  const isIt = frames.map((each) => each.line === line && each.path === path);
  const passes = new Uint8Array(size);
  for (let index = 0; index < size; index++) {
    passes[index] = Number(isIt[frame[index]] || passes[parent[index]]);
    if (!passes[index]) hidden[index] = self[index];
  }
}

/**
 * @param {Recording} recording @param {SourceLine | null} lineFilter
 * @param {readonly Thread[] | null} threads @param {Findings | null} findings
 * @param {IdleTaskGroup[] | null} idle @returns {Profile}
 */
function hideSamples(recording, lineFilter, threads, findings, idle) {
  const { tree, from, query } = recording;
  tree.columns.hidden.fill(0);
  let name = "";
  if (lineFilter) hideOtherLines(tree, lineFilter);
  const inWindow = idle?.filter(({ until }) => until > from);
  const unsuspected = threads?.filter(({ key }) => !findings?.threadKeys.has(key));
  if (inWindow) name = hideIdleTasks(tree, query.nest, inWindow);
  if (unsuspected) name = hideIdleThreads(recording, unsuspected);
  tree.sum();
  const weight = name ? tree.weighted().reduce((sum, node) => sum + node.hidden, 0) : 0;
  return { ...recording, hidden: weight > 0 ? { weight, name } : null };
}

/** Whoever narrows the view has said what is wanted, idle or not. @param {Query} query @param {Mode | undefined} mode @param {SourceLine | null} lineFilter */
export function canHideIdle(query, mode, lineFilter) {
  if (!mode?.has_waits || lineFilter || query.call || query.label) return false;
  return mode.source === "tasks" || !isNarrowed(query);
}

function makeHider() {
  const memoized = memo(hideSamples);
  /** @param {Recording} recording @param {State} state */
  return (recording, state) => {
    const { query, mode } = recording;
    const { threads, tasks, findings } = recording.lists ?? state;
    const hides = state.hidesIdle && canHideIdle(query, mode, state.lineFilter);
    if (!hides) return memoized(recording, state.lineFilter, null, null, null);
    if (mode.source === "tasks") return memoized(recording, null, null, null, tasks.idle);
    return memoized(recording, null, threads, findings, null);
  };
}

const [hideInShown, hideInBaseline] = [makeHider(), makeHider()];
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
const projectionFor = memo(
  /** @type {(...args: [...Parameters<typeof regrouping>, CallTree, CallTree | undefined]) => RegroupedTree} */
  (regrouping),
);

const regroup = memo(
  /**
   * @param {Profile} profile @param {View["comparison"]} comparison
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
  const profile = hideInShown(recording, state);
  const isReady = baseline && before?.recording.query.mode === recording.query.mode;
  const comparison = isReady
    ? compare(profile, operations, hideInBaseline(before.recording, state), before.operations, per)
    : null;
  return regroup(profile, comparison, state.lines, state.ownOnly);
}

const focusing = memo(
  /** @param {CallTree} _tree @param {FocusedFunction} focus @param {boolean} isCompared */
  (_tree, { identity, firstLine }, isCompared) => {
    /** @param {Frame} frame */
    const isIt = (frame) =>
      frame.identity === identity && (isCompared || !firstLine || frame.firstLine === firstLine);
    return { isIt, callees: calleesOf(isIt) };
  },
);

const orient = memo(
  /** @param {View} view @param {boolean} isInverted @param {FocusedFunction | null} focus @returns {Graph} */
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
  return view && orient(view, state.shape === "inverted", state.focus);
}

/** `file:line`, with the short name that the file's frames have. @param {State} state @param {SourceLine} sourceLine */
export function shortLocationOf({ recording }, { path, line }) {
  const frame = recording?.tree.frames.find((each) => each.path === path);
  return `${frame?.shortFile ?? printable(shortFileOf({ file: path }))}:${line}`;
}
