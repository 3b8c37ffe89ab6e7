// A zoom names frames, not nodes or ids, so it outlives any one tree and fits in an address.

import { memo } from "../base/memo.js";
import { heaviest } from "../model/call-tree.js";

/** @import { CallNode } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Graph } from "./displayed-profile.js" */

/**
 * A step that was read from an address has no `key`.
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

/**
 * The zoom in another graph of the same samples, which has other paths. It ends at the same function,
 * or else at its nearest caller that the graph has.
 * @param {readonly ZoomStep[]} zoom @param {boolean} wasInverted @param {Graph | null} graph the new one
 * @returns {readonly ZoomStep[]}
 */
export function carryZoom(zoom, wasInverted, graph) {
  if (!graph?.top || zoom.length === 0) return [];
  if (wasInverted === graph.isInverted && findZoomPath(graph.top, zoom)) return zoom;
  const { tree } = graph.displayed;
  const { size, frame: frameAt, total } = tree.columns;
  const names = [...new Set(zoom.map(({ name }) => name))];
  for (const { name, identity } of [...zoom].reverse()) {
    const isStep = tree.frames.map(
      (each) => each.name === name && (identity ?? each.identity) === each.identity,
    );
    const found = [];
    for (let index = 1; index < size; index++) {
      if (!isStep[frameAt[index]] || total[index] <= 0) continue;
      const node = tree.node(index);
      const pathNames = new Set(node.path().map((each) => each.name));
      found.push({ node, shared: names.filter((each) => pathNames.has(each)).length });
    }
    const [best] = found.sort((a, b) => b.shared - a.shared || b.node.total - a.node.total);
    if (best) return graph.isInverted ? invertedPathTo(best.node) : best.node.path();
  }
  return [];
}

/** The inverted graph's path to a node: from the end of its heaviest branch, up through the callers. @param {CallNode} node */
function invertedPathTo(node) {
  const path = [node.frame];
  for (let next; (next = heaviest(node.children)) && next.total > node.shownSelf; node = next)
    path.unshift(next.frame);
  return path;
}

/** The node that fills the graph's width, or null if it has no time. */
export const zoomedNode = memo(
  /** @param {Graph | null} graph @param {readonly ZoomStep[]} zoom @returns {CallNode | null} */
  (graph, zoom) => (graph?.top && findZoomPath(graph.top, graph.callers ? [] : zoom)) ?? null,
);
