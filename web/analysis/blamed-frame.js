// Names a stack by the frames that tell the user most.

import { locationOf } from "../model/frame.js";

/** @import { CallNode } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */

/** Libraries that only schedule: every wait ends in them. */
const PLUMBING = /^(?:gevent\/(?!pywsgi)|(?:eventlet|greenlet|anyio|uvloop)\/)/;
const LOOP_FILE = /^asyncio\/(?:events|base_events|runners)\.py$/;
const LOOP_FUNCTION = /(?:^|\.)_?run(?:_forever|_until_complete|_once)?$/;

/** @param {Frame} frame */
function runsLoop({ kind, name, shortFile }) {
  return kind === "stdlib" && LOOP_FILE.test(shortFile) && LOOP_FUNCTION.test(name);
}

/**
 * Where an event loop's step begins in a thread's stack. Whoever started the loop is not to blame.
 * @param {readonly Frame[]} stack
 */
function stepIndex(stack) {
  for (let index = stack.length - 2; index >= 0; index--) {
    if (runsLoop(stack[index])) return index + 1;
  }
  return 0;
}

/**
 * A stack is named alike with native frames and without, unless it has no others.
 * @param {readonly Frame[]} stack
 */
export function withoutNative(stack) {
  const python = stack.filter(({ kind }) => kind !== "native");
  return python.length > 0 ? python : stack.slice(-1);
}

/**
 * The innermost frame of the user's code; else of a library that does more than schedule; else
 * the outermost, which says what the task is. -1 for an empty stack.
 * @param {readonly Frame[]} stack outermost first, from `withoutNative`
 */
export function blamedIndex(stack) {
  const first = stepIndex(stack);
  let library = -1;
  for (let index = stack.length - 1; index >= first; index--) {
    const { kind, shortFile } = stack[index];
    if (kind === "own") return index;
    if (library < 0 && kind === "library" && !PLUMBING.test(shortFile)) library = index;
  }
  return library >= 0 ? library : Math.min(first, stack.length - 1);
}

/** @param {readonly Frame[]} mixed @returns {Frame | undefined} */
export function blamedFrame(mixed) {
  const stack = withoutNative(mixed);
  return stack[blamedIndex(stack)];
}

/**
 * @typedef {object} Blame
 * @property {string} name of the telling frame
 * @property {string} location
 * @property {string} caller the user's nearest other function above it, which tells apart the
 *   callers of a shared helper; or empty
 */

/** @param {readonly Frame[]} mixed @returns {Blame} */
export function blameOf(mixed) {
  const stack = withoutNative(mixed);
  const index = blamedIndex(stack);
  if (index < 0) return { name: "No Python frame", location: "", caller: "" };
  const { name } = stack[index];
  const callers = stack.slice(stepIndex(stack), index).reverse();
  const caller = callers.find((frame) => frame.kind === "own" && frame.name !== name);
  return { name, location: locationOf(stack[index]), caller: caller?.name ?? "" };
}

/** @type {WeakMap<CallNode, Frame | undefined>} */
const blamedByNode = new WeakMap();

/** The same for a node of a tree. Every message asks again, so it is cached. @param {CallNode} node */
export function blamedFrameAt(node) {
  if (!blamedByNode.has(node)) blamedByNode.set(node, blamedFrame(node.path()));
  return blamedByNode.get(node);
}
