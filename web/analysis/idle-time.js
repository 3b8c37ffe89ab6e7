// Hides the waits that say only how many threads or tasks there are. It goes by the window's own
// samples and findings, so a window has the same total whenever it is looked at.

import { codeLineOf } from "../model/frame.js";
import { sampledSecondsOf } from "../model/query.js";
import { blamedFrameAt } from "./blamed-frame.js";
import { isIdleTask } from "./idle-tasks.js";
import { waitsForWorkAt } from "./idle-threads.js";

/** @import { Mode } from "../model/api-types.js" */
/** @import { CallNode, CallTree } from "../model/call-tree.js" */
/** @import { TimeRange } from "../model/query.js" */
/** @typedef {TimeRange & {tree: CallTree, mode: Mode, sampled?: number}} WeighedWindow */

/** @param {CallTree} tree @param {number} index */
function isInOperation({ columns, frames }, index) {
  while (columns.depth[index] > 1) index = columns.parent[index];
  return frames[columns.frame[index]].kind === "operation";
}

/** @param {WeighedWindow} window @param {CallNode[]} nodes @param {readonly string[]} pileUps */
function idleTasksAmong(window, nodes, pileUps) {
  const { tree } = window;
  const length = sampledSecondsOf(window) * 1e6;
  const hasOwnCode = tree
    .weighted()
    .some(({ index }) => isInOperation(tree, index) || blamedFrameAt(tree, index)?.kind === "own");
  const idle = nodes.filter((node) => {
    const blamed = blamedFrameAt(tree, node.index);
    if (blamed && pileUps.includes(codeLineOf(blamed))) return false;
    return isIdleTask(node.path(), node.self / length, hasOwnCode);
  });
  // A crowd's wait to start would outweigh all else too.
  const entries = new Set(idle.map((node) => node.path()[0]?.functionKey));
  const starts = nodes.filter(
    ({ depth, frame }) =>
      depth === 1 && frame.line === frame.firstLine && entries.has(frame.functionKey),
  );
  return [...idle, ...starts];
}

/**
 * Sets `hidden` on the tree's nodes, and returns the name of the function with most of it. An
 * operation is work, so none of its time is idle.
 * @param {WeighedWindow} window
 * @param {readonly string[]} pileUps the lines at which tasks pile up, as `codeLineOf` names them.
 *   Such tasks wait as idle ones do, but they are the incident.
 */
export function hideIdle(window, pileUps = []) {
  const { tree, mode } = window;
  const outside = tree.weighted().filter(({ index }) => !isInOperation(tree, index));
  const idle =
    mode.source === "tasks"
      ? idleTasksAmong(window, outside, pileUps)
      : outside.filter(waitsForWorkAt);
  let most = tree.root;
  for (const node of idle) {
    node.hidden = node.self;
    if (node.hidden > most.hidden) most = node;
  }
  return (blamedFrameAt(tree, most.index) ?? most.frame).name;
}
