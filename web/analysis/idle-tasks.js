// Whether a task's stack is one of those whose time says only how many tasks there are.

import { briefName } from "../model/frame.js";

/** @import { Frame } from "../model/frame.js" */

const WAITS_FOR_WORK = /^(?:asyncio\/queues|gevent\/queue|eventlet\/queue)\.py get$|serve_forever$/;
const WAITS_FOR_EVENT =
  /^(?:asyncio\/locks|(?:gevent|eventlet)\/event)\.py wait$|^asyncio\/streams\.py _wait_for_data$/;
const SCHEDULER = /^(?:asyncio\/|eventlet\/(?!wsgi)|gevent\/(?!pywsgi))/;
/** So many tasks that wait for an event in their main function are connections or subscribers. */
const CROWD = 100;

/** @param {readonly Frame[]} stack */
function innermostOf(stack) {
  const frame = stack.at(-1);
  return frame ? `${frame.shortFile} ${briefName(frame)}` : "";
}

/**
 * Any other wait in the user's code may be a request that hangs: one in a handler that a framework
 * has called, or in a function that the task has called, however many tasks are there.
 * @param {readonly Frame[]} stack outermost first @param {number} tasks there, on average
 * @param {boolean} hasOwnCode whether any stack has the user's code, or an operation
 */
export function isIdleTask(stack, tasks, hasOwnCode) {
  const innermost = innermostOf(stack);
  if (WAITS_FOR_WORK.test(innermost)) return true;
  const isInMain = stack.filter(({ shortFile }) => !SCHEDULER.test(shortFile)).length <= 1;
  if (tasks >= CROWD && isInMain && WAITS_FOR_EVENT.test(innermost)) return true;
  return hasOwnCode && stack.every(({ kind }) => kind === "library" || kind === "stdlib");
}
