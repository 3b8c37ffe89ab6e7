// A zoom names frames, not nodes or ids, so it outlives any one tree.

import { memo } from "./memo.js";
import { heaviest } from "./tree.js";

/** @import { Frame } from "./frame.js" */
/** @import { Profile } from "./store.js" */
/** @import { Node } from "./tree.js" */
/** @typedef {{path: Frame[], lines: boolean}} Zoom */

/** @param {Frame[]} path @param {boolean} lines @returns {Zoom | null} */
export function makeZoom(path, lines) {
  return path.length > 0 ? { path, lines } : null;
}

/**
 * Carries a zoom between the views by function and by line. A function may split into several
 * lines: the heaviest is taken.
 * @param {Zoom | null} zoom @param {Profile} profile
 */
export function carryZoom(zoom, { tree, query }) {
  if (!zoom || zoom.lines === query.lines) return zoom;
  let nodes = [tree.root];
  for (const { functionKey } of zoom.path) {
    nodes = nodes.flatMap((node) =>
      node.children.filter((child) => child.frame.functionKey === functionKey),
    );
  }
  const node = heaviest(nodes);
  return node ? makeZoom(node.path(), query.lines) : zoom;
}

/** The node that fills the graph's width, or null if it has no time. */
export const zoomedNode = memo(
  /** @param {Profile | null} profile @param {Zoom | null} zoom @returns {Node | null} */
  (profile, zoom) => {
    const node = profile?.tree.find(zoom?.path ?? []);
    return node && node.total > 0 ? node : null;
  },
);
