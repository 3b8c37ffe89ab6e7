// A tree's time, added up by function or by line.

import { blamedFrameAt } from "../analysis/blamed-frame.js";
import { changeOf } from "../analysis/significant-change.js";
import { memo, weakMemo } from "../base/memo.js";
import { compareFrames, isInline, isPython, lineInText } from "../model/frame.js";
import { matcherOf, needleOf } from "./search-matches.js";

/** @import { CallNode, CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Profile, DisplayedProfile } from "./displayed-profile.js" */
/** @import { SortOrder } from "./store.js" */

/**
 * @typedef {object} FrameWeights
 * @property {Frame} frame
 * @property {number} self
 * @property {number} total counted once where it recurses
 * @property {number} [native] of a line: in the native frames and markers that it calls
 * @property {number} selfBefore
 * @property {number} before
 */

/** @param {CallTree} tree @returns {FrameWeights[]} */
function weighFrames({ columns, frames }) {
  const { size, frame, self, hidden, selfBefore, total, before, isCompared } = columns;
  const recurs = columns.recursions();
  const sums = new Float64Array(4 * frames.length);
  for (let index = 1; index < size; index++) {
    const at = 4 * frame[index];
    sums[at] += self[index] - hidden[index];
    if (!recurs[index]) sums[at + 2] += total[index];
    if (!isCompared) continue;
    sums[at + 1] += selfBefore[index];
    if (!recurs[index]) sums[at + 3] += before[index];
  }
  return frames
    .map((each, at) => ({
      frame: each,
      self: sums[4 * at],
      selfBefore: sums[4 * at + 1],
      total: sums[4 * at + 2],
      before: sums[4 * at + 3],
    }))
    .filter((row) => row.total > 0);
}

/** A line counts once in a stack, whichever of its functions run it. @param {CallTree} tree @param {string} path @param {string[] | null} text */
function weighLines({ columns, frames }, path, text) {
  /** @type {Map<number, FrameWeights & {open: number}>} */
  const rows = new Map();
  const rowOfFrame = frames.map((frame) => {
    if (frame.path !== path) return undefined;
    const line = lineInText(frame, text);
    if (!rows.has(line))
      rows.set(line, { frame, self: 0, total: 0, selfBefore: 0, before: 0, open: 0 });
    return rows.get(line);
  });
  const { frame, self, hidden, total } = columns;
  columns.walk(
    (index) => {
      const row = rowOfFrame[frame[index]];
      if (!row) return;
      row.self += self[index] - hidden[index];
      if (row.open++ === 0) row.total += total[index];
    },
    (index) => {
      const row = rowOfFrame[frame[index]];
      if (row) row.open--;
    },
  );
  for (const [line, row] of rows) if (row.total <= 0) rows.delete(line);
  return rows;
}

/** A row for each frame of the tree that has weight. */
export const frameWeightsOf = weakMemo((/** @type {DisplayedProfile} */ { tree }) => weighFrames(tree));

/** In a comparison, `self` and `total` stand for their changes. @param {DisplayedProfile} displayed @param {SortOrder} sort */
function orderOf({ comparison }, { column }) {
  /** @type {Record<SortOrder["column"], (row: FrameWeights) => number>} */
  const values = {
    name: () => 0,
    self: (row) => row.self - 2 * row.selfBefore,
    total: (row) => row.total - 2 * row.before,
    before: (row) => (comparison ? row.before : row.total),
    after: (row) => row.total - row.before,
  };
  const value = values[column];
  return (/** @type {FrameWeights} */ a, /** @type {FrameWeights} */ b) =>
    column === "name" ? compareFrames(a.frame, b.frame) : value(b) - value(a) || b.total - a.total;
}

const sortedWeights = memo(
  /** @param {DisplayedProfile} displayed @param {SortOrder} sort */
  (displayed, sort) => {
    const rows = [...frameWeightsOf(displayed)].sort(orderOf(displayed, sort));
    return sort.isReversed ? rows.reverse() : rows;
  },
);

/** The rows of the function table. */
export const functionsOf = memo(
  /** @param {DisplayedProfile} displayed @param {SortOrder} sort @param {string} search */
  (displayed, sort, search) => {
    const needle = needleOf(search);
    const rows = sortedWeights(displayed, sort);
    const matches = matcherOf(displayed, needle);
    return needle ? rows.filter(({ frame }) => matches(frame)) : rows;
  },
);

/** @param {CallNode} node its frame, or that of its nearest caller in Python */
function pythonFrame(node) {
  while (node.parent && !isPython(node.frame)) node = node.parent;
  return node.frame;
}

/** The lines of one file, by number. */
export const linesOf = memo(
  /** @param {Profile} profile @param {string} path @param {string[] | null} text */
  ({ tree }, path, text) => {
    const rows = weighLines(tree, path, text);
    for (const node of tree.weighted()) {
      const frame = pythonFrame(node);
      const row = frame !== node.frame && frame.path === path && rows.get(frame.line);
      if (row) row.native = (row.native ?? 0) + node.shownSelf;
    }
    return rows;
  },
);

/** Where to open a function's source. @param {Profile} profile @param {Frame} whole */
export function heaviestLineOf(profile, { path, name, firstLine, line }) {
  const lines = [...linesOf(profile, path, null).values()].filter(
    ({ frame }) => frame.name === name && frame.firstLine === firstLine,
  );
  return lines.sort((a, b) => b.total - a.total)[0]?.frame.line ?? line;
}

/** @typedef {{frame: Frame, weight: number}} LineWeight */

/**
 * The lines that are blamed for a tree's weight, heaviest first. A line is one row, whichever
 * comprehensions and lambdas run on it.
 * @param {CallTree} tree @returns {LineWeight[]}
 */
function blamedLines(tree) {
  /** @type {Map<Frame, number>} */
  const weights = new Map();
  const { size, self, hidden } = tree.columns;
  for (let index = 0; index < size; index++) {
    const frame = self[index] > hidden[index] && blamedFrameAt(tree, index);
    if (frame) weights.set(frame, (weights.get(frame) ?? 0) + self[index] - hidden[index]);
  }
  const keyOfLine = (/** @type {Frame} */ { line, path, key }) =>
    line > 0 ? `${line} ${path}` : key;
  const inlineLines = new Set([...weights.keys()].filter(isInline).map(({ line }) => line));
  const outer = tree.frames.filter((frame) => inlineLines.has(frame.line) && !isInline(frame));
  const named = new Map(outer.map((frame) => [keyOfLine(frame), frame]));
  /** @type {Map<string, LineWeight>} */
  const lines = new Map();
  for (const [frame, weight] of weights) {
    const key = keyOfLine(frame);
    const line = lines.get(key) ?? { frame: named.get(key) ?? frame, weight: 0 };
    line.weight += weight;
    lines.set(key, line);
  }
  return [...lines.values()].sort((a, b) => b.weight - a.weight);
}

/** Under this share, the user's lines say little: the program is probably installed as a package. */
const MIN_OWN_SHARE = 0.05;

/** Each line of the user's code has its own weight, and that of the libraries which it calls. */
export const heaviestLines = memo((/** @type {Profile} */ { tree }) => {
  const all = blamedLines(tree);
  const own = all.filter(({ frame }) => frame.kind === "own");
  const [ofOwn, ofAll] = [own, all].map((rows) => rows.reduce((sum, row) => sum + row.weight, 0));
  const isOwn = ofOwn >= MIN_OWN_SHARE * ofAll;
  return { lines: isOwn ? own : all, isOwn };
});

/**
 * The functions that clearly grew, each by the line of it that grew most. Lines are paired by
 * their distance from the function's first, which outlasts an edit elsewhere in the file.
 */
export const grownLines = memo(
  /** @param {DisplayedProfile} displayed @returns {LineWeight[]} */
  ({ profile, comparison }) => {
    if (!comparison) return [];
    const { lines } = heaviestLines(profile);
    const relativeLineOf = (/** @type {Frame} */ frame) =>
      `${frame.line - frame.firstLine} ${frame.identity}`;
    /** By identity, and by relative line. @type {Map<string, number>} */
    const earlier = new Map();
    for (const { frame, weight } of blamedLines(comparison.baseline.tree)) {
      for (const key of [frame.identity, relativeLineOf(frame)]) {
        earlier.set(key, (earlier.get(key) ?? 0) + weight * comparison.beforeScale);
      }
    }
    /** @type {Map<string, {frame: Frame, growth: number, after: number}>} */
    const functions = new Map();
    for (const { frame, weight } of lines) {
      const after = weight * comparison.afterScale;
      const growth = after - (earlier.get(relativeLineOf(frame)) ?? 0);
      const row = functions.get(frame.identity) ?? { frame, growth, after: 0 };
      row.after += after;
      if (growth > row.growth) Object.assign(row, { frame, growth });
      functions.set(frame.identity, row);
    }
    return [...functions.values()]
      .flatMap(({ frame, after }) => {
        const before = earlier.get(frame.identity) ?? 0;
        const { change, isSignificant } = changeOf(before + after, before, comparison);
        return isSignificant && change > 0 ? [{ frame, weight: change }] : [];
      })
      .sort((a, b) => b.weight - a.weight);
  },
);
