// Which frames a search finds, and how much time they cover.

import { locationOf } from "./frame.js";
import { memo } from "./memo.js";

/** @import { Frame } from "./frame.js" */
/** @import { Profile } from "./store.js" */
/** @import { Node } from "./tree.js" */

/**
 * @typedef {object} Matches
 * @property {Uint8Array} flags by node index
 * @property {number} weight counted once where matches nest
 * @property {Node | null} best the heaviest match
 */

export const MATCHES = 1;
export const HOLDS_MATCH = 2; // itself, or among its callees
const UNDER_MATCH = 4;

/** @param {Frame} frame @param {string} needle in lower case */
export function frameMatches(frame, needle) {
  return `${frame.name} ${locationOf(frame)}`.toLowerCase().includes(needle);
}

/**
 * Its answers are kept between deltas, and go when their frames do.
 * @param {string} needle in lower case @returns {(frame: Frame) => boolean}
 */
export function makeMatcher(needle) {
  /** @type {WeakMap<Frame, boolean>} */
  const answers = new WeakMap();
  return (frame) => {
    if (!answers.has(frame)) answers.set(frame, frameMatches(frame, needle));
    return answers.get(frame) === true;
  };
}

const matcherFor = memo(makeMatcher);

export const findMatches = memo(
  /** @param {Profile | null} profile @param {string} search @returns {Matches | null} */
  (profile, search) => {
    const needle = search.trim().toLowerCase();
    if (!profile || !needle) return null;
    const { nodes } = profile.tree;
    const matches = matcherFor(needle);
    const flags = new Uint8Array(nodes.length);
    let weight = 0;
    let best = null;
    for (const node of nodes) {
      const { frame, parent, index, total } = node;
      if (!parent || total <= 0) continue;
      if (flags[parent.index] & (MATCHES | UNDER_MATCH)) flags[index] = UNDER_MATCH;
      if (!matches(frame)) continue;
      if (!flags[index]) weight += total;
      if (total > (best?.total ?? 0)) best = node;
      flags[index] |= MATCHES | HOLDS_MATCH;
    }
    for (let index = nodes.length - 1; index > 0; index--) {
      flags[nodes[index].parent?.index ?? 0] |= flags[index] & HOLDS_MATCH;
    }
    return { flags, weight, best };
  },
);
