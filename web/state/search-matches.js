// Which frames a search finds, and how much time they cover.

import { memo, weakMemo } from "../base/memo.js";
import { locationOf } from "../model/frame.js";

/** @import { CallNode } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { DisplayedProfile } from "./displayed-profile.js" */

/**
 * @typedef {object} SearchMatches
 * @property {(frame: Frame) => boolean} test
 * @property {(node: CallNode) => boolean} holds whether it matches, or one of its callees does
 * @property {number} share of the whole, counted once where matches nest
 * @property {CallNode | null} best the heaviest match
 */

const MATCHES = 1;
const HOLDS_MATCH = 2; // itself, or among its callees
const UNDER_MATCH = 4;

const searchTextOf = weakMemo((/** @type {Frame} */ frame) =>
  `${frame.name} ${locationOf(frame)} ${frame.module}`.toLowerCase(),
);

/** A search as it is matched: without regard to case. @param {string} search */
export function needleOf(search) {
  return search.trim().toLowerCase();
}

/** Only a needle that starts as a path does is held against the whole path. @param {Frame} frame @param {string} needle in lower case */
export function frameMatches(frame, needle) {
  if (needle.startsWith("/") && locationOf(frame, frame.file).toLowerCase().startsWith(needle))
    return true;
  return searchTextOf(frame).includes(needle);
}

/** A frame that stands for a whole function also matches by any of its lines. @param {DisplayedProfile} displayed @param {string} needle @returns {(frame: Frame) => boolean} */
export function matcherOf({ profile, lines, comparison }, needle) {
  const byLine = !lines && needle.includes(":") ? profile.tree.frames : [];
  const hits = byLine.filter((frame) => frameMatches(frame, needle));
  const functions = new Set(hits.map((frame) => (comparison ? frame.identity : frame.functionKey)));
  return (frame) => functions.has(frame.functionKey) || frameMatches(frame, needle);
}

export const findMatches = memo(
  /** @param {DisplayedProfile | null} displayed @param {string} search @returns {SearchMatches | null} */
  (displayed, search) => {
    const needle = needleOf(search);
    if (!displayed || !needle) return null;
    const { tree } = displayed;
    const { root, frames, columns } = tree;
    const { size, parent, frame, total, before } = columns;
    const matches = matcherOf(displayed, needle);
    const isMatch = Uint8Array.from(frames, (each) => Number(matches(each)));
    const flags = new Uint8Array(size);
    let [weight, heaviest] = [0, 0];
    for (let index = 1; index < size; index++) {
      if (total[index] <= 0) continue;
      if (flags[parent[index]] & (MATCHES | UNDER_MATCH)) flags[index] = UNDER_MATCH;
      if (!isMatch[frame[index]]) continue;
      if (!flags[index]) weight += total[index] - before[index];
      if (!heaviest || total[index] > total[heaviest]) heaviest = index;
      flags[index] |= MATCHES | HOLDS_MATCH;
    }
    for (let index = size - 1; index > 0; index--)
      flags[parent[index]] |= flags[index] & HOLDS_MATCH;
    const best = heaviest ? tree.node(heaviest) : null;
    /** @param {CallNode} node of this tree or another */
    const holds = (node) =>
      node.isIn(tree) ? (flags[node.index] & HOLDS_MATCH) !== 0 : matches(node.frame);
    return { test: matches, holds, share: weight && weight / (root.total - root.before), best };
  },
);
