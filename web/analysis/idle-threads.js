// Whether a thread's stack waits for work to come. The rule is the server's, and
// tests/rule_vectors.json holds this copy to it.

import { weakMemo } from "../base/memo.js";
import { briefName } from "../model/frame.js";

/** @import { CallNode } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */

/** By file and bare name: innermost frames that wait for work, whoever called them. */
const WAITS_FOR_WORK = new Set([
  "concurrent/futures/thread.py _worker",
  "asyncio/runners.py run", // a loop written in C
  "socket.py accept",
  "gevent/hub.py run",
  "eventlet/hubs/poll.py do_poll",
  "gunicorn/arbiter.py sleep",
  "gunicorn/arbiter.py wait_for_signals",
  "gunicorn/workers/sync.py wait",
  "kombu/asynchronous/hub.py create_loop",
]);
/** A wait in these files is idle only by its caller: a request also waits for a pool's queue. */
const PRIMITIVES =
  /^(?:threading|queue|selectors|sqlalchemy\/util\/queue|multiprocessing\/(?:connection|queues|synchronize))\.py$/;
const IDLE_CALLERS =
  /^(?:asyncio\/base_events|socketserver|concurrent\/futures\/(?:thread|process)|multiprocessing\/pool|gunicorn\/(?:arbiter|workers\/\w+)|anyio\/_backends\/_asyncio|uvicorn\/supervisors\/\w+)\.py$/;
const THREAD_START = /^threading\.py (?:run|_bootstrap_inner)$/;

/** The user's own queue.py is not the library's. @param {Frame} frame */
const libraryFileOf = ({ kind, shortFile }) => (kind === "own" ? "" : shortFile);
const labelOf = weakMemo((/** @type {Frame} */ each) => `${libraryFileOf(each)} ${briefName(each)}`);

/** Rules out most stacks by their last frame alone. */
const mayWait = weakMemo(
  (/** @type {Frame} */ frame) =>
    frame.kind === "native" ||
    frame.context !== "" ||
    PRIMITIVES.test(frame.shortFile) ||
    WAITS_FOR_WORK.has(labelOf(frame)),
);

/** @param {readonly Frame[]} stack outermost first */
export function waitsForWork(stack) {
  const frames = stack.filter(({ kind, context }) => kind !== "native" && !context).reverse();
  const [inner] = frames;
  if (!inner) return false;
  if (WAITS_FOR_WORK.has(labelOf(inner))) return true;
  const at = frames.findIndex((frame) => !PRIMITIVES.test(libraryFileOf(frame)));
  if (at === 0) return false;
  if (at < 0 || IDLE_CALLERS.test(libraryFileOf(frames[at]))) return true;
  return !frames[at + 1] || THREAD_START.test(labelOf(frames[at + 1])); // a thread's main loop
}

export const waitsForWorkAt = weakMemo(
  (/** @type {CallNode} */ node) => mayWait(node.frame) && waitsForWork(node.path()),
);
