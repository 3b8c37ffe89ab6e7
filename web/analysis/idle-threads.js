// Hides the wall time that says only how many threads there are: waits for work to come. The rule
// is the server's, and tests/rule_vectors.json holds this copy to it.

import { weakMemo } from "../base/memo.js";
import { briefName, lineKeyOf } from "../model/frame.js";
import { blamedFrameAt } from "./blamed-frame.js";

/** @import { CallNode, CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { TimeRange } from "../model/query.js" */
/** @import { Thread } from "../model/thread.js" */

/** By file and bare name: innermost frames that wait for work, whoever called them. */
const WAITS_FOR_WORK = new Set([
  "concurrent/futures/thread.py _worker",
  "asyncio/runners.py run", // a loop written in C
  "socket.py accept",
  "gevent/hub.py run",
  "eventlet/hubs/poll.py do_poll",
  "gunicorn/arbiter.py sleep",
  "gunicorn/workers/sync.py wait",
  "kombu/asynchronous/hub.py create_loop",
]);
/** A wait in these files is idle only by its caller: a request also waits for a pool's queue. */
const PRIMITIVES =
  /^(?:threading|queue|selectors|multiprocessing\/(?:connection|queues|synchronize))\.py$/;
const IDLE_CALLERS =
  /^(?:asyncio\/base_events|socketserver|concurrent\/futures\/(?:thread|process)|multiprocessing\/pool|gunicorn\/(?:arbiter|workers\/\w+)|anyio\/_backends\/_asyncio|uvicorn\/supervisors\/\w+)\.py$/;
const THREAD_START = /^threading\.py (?:run|_bootstrap_inner)$/;
const MIN_IDLE_SECONDS = 2;
const MIN_IDLE_SHARE = 0.9;

const labelOf = weakMemo(
  (/** @type {Frame} */ { shortFile, name, kind }) => `${shortFile} ${briefName(name, kind)}`,
);

/** Rules out most stacks by their last frame alone. */
const mayWait = weakMemo(
  (/** @type {Frame} */ frame) =>
    frame.kind === "native" ||
    PRIMITIVES.test(frame.shortFile) ||
    WAITS_FOR_WORK.has(labelOf(frame)),
);

/** @param {readonly Frame[]} stack outermost first */
export function waitsForWork(stack) {
  const frames = stack.filter(({ kind }) => kind !== "native").reverse();
  const [inner] = frames;
  if (!inner || inner.kind === "own" || inner.kind === "marker") return false;
  if (WAITS_FOR_WORK.has(labelOf(inner))) return true;
  const at = frames.findIndex(({ shortFile }) => !PRIMITIVES.test(shortFile));
  if (at === 0) return false;
  if (at < 0 || IDLE_CALLERS.test(frames[at].shortFile)) return true;
  return !frames[at + 1] || THREAD_START.test(labelOf(frames[at + 1])); // a thread's main loop
}

const waitsForWorkAt = weakMemo(
  (/** @type {CallNode} */ node) => mayWait(node.frame) && waitsForWork(node.path()),
);

/**
 * Sets `hidden` on the tree's nodes, and returns the name of the function with most of it.
 * A thread that has not moved for most of the window loses just its own time, since others may
 * pass through the same stack.
 * @param {TimeRange & {tree: CallTree}} recording @param {readonly Thread[]} threads those that may count as idle
 */
export function hideIdleThreads({ tree, from, to }, threads) {
  const weighted = tree.weighted();
  for (const node of weighted) if (waitsForWorkAt(node)) node.hidden = node.self;
  /** A pool's threads share a leaf. @type {Map<CallNode, number>} */
  const idle = new Map();
  for (const { state, since, leaf } of threads) {
    const seconds = to - Math.max(since, from);
    const isIdle = seconds >= Math.max(MIN_IDLE_SECONDS, MIN_IDLE_SHARE * (to - from));
    if (!isIdle || state === "running" || state === "gil_wait") continue;
    idle.set(leaf, (idle.get(leaf) ?? 0) + seconds * 1e6);
  }
  for (const [leaf, weight] of idle) {
    let nodes = [tree.root];
    for (const sourceLine of leaf.path().map(lineKeyOf)) {
      nodes = nodes.flatMap(({ children }) =>
        children.filter(({ frame }) => lineKeyOf(frame) === sourceLine),
      );
    }
    // What would be left over from rounding is no one's time.
    for (const node of nodes)
      node.hidden = node.self * MIN_IDLE_SHARE < weight ? node.self : Math.max(node.hidden, weight);
  }
  let most = tree.root;
  for (const node of weighted) if (node.hidden > most.hidden) most = node;
  return (blamedFrameAt(tree, most.index) ?? most.frame).name;
}
