// A zoom names frames, not nodes or ids, so it outlives any one tree and fits in an address.

import { memo } from "../base/memo.js";
import { heaviest } from "../model/call-tree.js";

/** @import { CallNode } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Graph } from "./displayed-profile.js" */

/**
 * One that was read from an address has no `key`.
 * @typedef {{name: string, line: number, key?: string, identity?: string}} ZoomStep
 */

/**
 * Follows the very frames where it can, and else those of the same name. By line a function may
 * split into several: the heaviest path is taken.
 * @param {CallNode} root @param {readonly ZoomStep[]} path
 */
export function findZoomPath(root, path) {
  let nodes = [root];
  for (const { name, line, key, identity } of path) {
    const children = nodes.flatMap((node) => node.children);
    const isNamed = (/** @type {Frame} */ frame) =>
      frame.name === name && (!identity || frame.identity === identity);
    const isSame = (/** @type {Frame} */ frame) =>
      key ? frame.key === key : frame.line === line && isNamed(frame);
    nodes = children.filter(({ frame }) => isSame(frame));
    if (nodes.length === 0) nodes = children.filter(({ frame }) => isNamed(frame));
  }
  return heaviest(nodes);
}

/** The node that fills the graph's width, or null if it has no time. */
export const zoomedNode = memo(
  /** @param {Graph | null} graph @param {readonly ZoomStep[]} zoom @returns {CallNode | null} */
  (graph, zoom) => (graph?.top && findZoomPath(graph.top, graph.callers ? [] : zoom)) ?? null,
);
