// Which frame of a stack to blame. The rule is the server's, and tests/rule_vectors.json holds
// this copy to it: the page builds its own trees, and saved files have no server.

import { weakMemo } from "../base/memo.js";
import { isPython, locationOf } from "../model/frame.js";

/** @import { CallNode } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */

/** Files in which every wait ends, and which say nothing of who waits. */
const WRAPPERS =
  /^(?:(?:threading|queue|selectors|re|re\/__init__|multiprocessing\/(?:connection|queues|synchronize))\.py$|gevent\/(?!pywsgi)|(?:asyncio|eventlet|greenlet|anyio|uvloop)\/)/;
const LOOP_FILE = /^asyncio\/(?:events|base_events|runners)\.py$/;
const LOOP_FUNCTION = /(?:^|\.)_?run(?:_forever|_until_complete|_once)?$/;

/**
 * The Python frames, innermost first, up to the event loop: whoever started that is not to blame.
 * @param {readonly Frame[]} stack
 */
function candidatesOf(stack) {
  const frames = stack.filter(isPython).reverse();
  const loop = frames.findIndex(
    ({ name, shortFile }, at) => at > 0 && LOOP_FILE.test(shortFile) && LOOP_FUNCTION.test(name),
  );
  return loop < 0 ? frames : frames.slice(0, loop);
}

/**
 * The innermost frame of the user's code; else the innermost that is no wrapper; else the innermost.
 * @param {readonly Frame[]} stack outermost first @returns {Frame | undefined}
 */
export function blamedFrame(stack) {
  const frames = candidatesOf(stack);
  return (
    frames.find(({ kind }) => kind === "own") ??
    frames.find(({ shortFile }) => !WRAPPERS.test(shortFile)) ??
    frames[0]
  );
}

/** Every message asks again for each node, so the answer is cached. */
export const blamedFrameAt = weakMemo((/** @type {CallNode} */ node) => blamedFrame(node.path()));

/**
 * What a stack is called in a list. `caller` is the user's nearest other function above the blamed
 * one, which tells apart the callers of a shared helper.
 * @typedef {{name: string, location: string, caller: string}} Blame
 */

/** With no Python frame, the innermost native one names it. @param {readonly Frame[]} stack @returns {Blame} */
export function blameOf(stack) {
  const frame = blamedFrame(stack) ?? stack.at(-1);
  if (!frame) return { name: "No Python frame", location: "", caller: "" };
  const caller = candidatesOf(stack).find(
    ({ kind, name }) => kind === "own" && name !== frame.name,
  );
  return { name: frame.name, location: locationOf(frame), caller: caller?.name ?? "" };
}
