// Which frame of a stack to blame. The rule is the server's, and tests/rule_vectors.json holds
// this copy to it: the page builds its own trees, and saved files have no server.

import { weakMemo } from "../base/memo.js";
import { isPython, locationOf } from "../model/frame.js";

/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */

/** Files in which every wait ends, and which say nothing of who waits. */
const WRAPPERS =
  /^(?:(?:threading|queue|selectors|sqlalchemy\/util\/queue|re|re\/__init__|multiprocessing\/(?:connection|queues|synchronize))\.py$|gevent\/(?!pywsgi)|(?:asyncio|eventlet|greenlet|anyio|uvloop)\/)/;
const LOOP_FILE = /^asyncio\/(?:events|base_events|runners)\.py$/;
const LOOP_FUNCTION = /(?:^|\.)_?run(?:_forever|_until_complete|_once)?$/;

/**
 * `rank` is the blamed frame's, and -1 while any Python frame may take its place. `caller` is the
 * user's nearest other function above it, which tells apart the callers of a shared helper.
 * @typedef {{frame?: Frame, rank: number, caller: string}} BlameSoFar
 */

/** @type {BlameSoFar} */
const NO_BLAME = { rank: -1, caller: "" };

const traitsOf = weakMemo((/** @type {Frame} */ { kind, name, shortFile }) => ({
  rank: kind === "own" ? 2 : Number(!WRAPPERS.test(shortFile)),
  runsLoop: LOOP_FILE.test(shortFile) && LOOP_FUNCTION.test(name),
}));

/**
 * The rule, a call at a time: the user's innermost function, class or template; else the innermost
 * function that is no wrapper; else the innermost. Whoever started an event loop is not to blame
 * for what that runs.
 * @param {BlameSoFar} outer @param {Frame} frame @returns {BlameSoFar}
 */
function blameAfterCall(outer, frame) {
  if (frame.context ? frame.kind !== "own" : !isPython(frame)) return outer;
  const { rank, runsLoop } = traitsOf(frame);
  const winner = rank >= outer.rank ? frame : outer.frame;
  if (runsLoop) return { frame: winner, rank: -1, caller: "" };
  if (winner !== frame) return outer;
  const isCalledByUser = outer.rank === 2 && outer.frame?.name !== frame.name;
  return { frame, rank, caller: (isCalledByUser && outer.frame?.name) || outer.caller };
}

/** @param {readonly Frame[]} stack outermost first */
export function blamedFrame(stack) {
  return stack.reduce(blameAfterCall, NO_BLAME).frame;
}

/** By a node's index. A tree only grows, so each node is judged once. @type {(tree: CallTree) => BlameSoFar[]} */
const blameByNode = weakMemo(() => [NO_BLAME]);

/** @param {CallTree} tree @param {number} index of a node */
export function blamedFrameAt(tree, index) {
  const known = blameByNode(tree);
  const { parent, frame } = tree.columns;
  for (let at = known.length; at <= index; at++)
    known.push(blameAfterCall(known[parent[at]], tree.frames[frame[at]]));
  return known[index].frame;
}

/** @typedef {{name: string, location: string, caller: string}} Blame what a list calls a stack */

/** With no Python frame, the innermost native one names it. @param {readonly Frame[]} stack @returns {Blame} */
export function blameOf(stack) {
  const { frame = stack.at(-1), caller } = stack.reduce(blameAfterCall, NO_BLAME);
  return {
    name: frame?.name ?? "No Python frame",
    location: frame ? locationOf(frame) : "",
    caller,
  };
}

/** @param {Blame} blame */
export function blameText({ name, location }) {
  return location ? `${name} · ${location}` : name;
}
