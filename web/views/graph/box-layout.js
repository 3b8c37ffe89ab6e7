// Places the tree's nodes in rows, each sorted from left to right.

/** @import { CallNode } from "../../model/call-tree.js" */

/**
 * @typedef {object} Box
 * @property {number} left in CSS pixels
 * @property {number} width
 * @property {number} row
 * @property {CallNode} node
 * @property {CallNode[] | null} merged if it is too narrow to tell apart: it and its like neighbours
 */

const NARROWEST = 2;

/**
 * The zoomed node and its callers take the whole width. Narrow siblings share a box, and their
 * callees are left out, so the work follows the pixels more than the size of the tree.
 * @param {CallNode} zoomed @param {number} width @returns {Box[][]}
 */
export function layOut(zoomed, width) {
  /** @type {Box[][]} */
  const rows = [];
  for (let node = /** @type {CallNode | null} */ (zoomed); node; node = node.parent) {
    rows.push([{ left: 0, width, row: node.depth, node, merged: null }]);
  }
  rows.reverse();
  const scale = width / zoomed.total;
  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const box of rows[rows.length - 1]) if (!box.merged) placeChildren(box, scale, row);
    if (row.length === 0) return rows;
    rows.push(row);
  }
}

/**
 * One function across the whole width, with its callers above it and its callees below.
 * @param {CallNode} callers @param {CallNode} callees @param {number} width
 */
export function layOutBothWays(callers, callees, width) {
  const above = layOut(callers, width).slice(1).reverse();
  const rows = [...above, ...layOut(callees, width).slice(callees.depth)];
  rows.forEach((boxes, row) => boxes.forEach((box) => (box.row = row)));
  return { rows, pivot: above.length };
}

/** @param {Box} parent @param {number} scale @param {Box[]} row */
function placeChildren(parent, scale, row) {
  let { left } = parent;
  /** @type {Box | null} */
  let previous = null;
  for (const node of parent.node.children) {
    if (node.total <= 0) continue;
    const width = node.total * scale;
    if (width < NARROWEST && previous?.merged) {
      previous.merged.push(node);
      previous.width += width;
    } else {
      previous = { left, width, row: node.depth, node, merged: width < NARROWEST ? [node] : null };
      row.push(previous);
    }
    left += width;
  }
}

/** @param {Box[] | undefined} row @param {number} x */
export function boxAt(row = [], x) {
  let low = 0;
  let high = row.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (row[middle].left <= x) low = middle + 1;
    else high = middle;
  }
  const box = row[low - 1];
  return box && x < box.left + box.width ? box : undefined;
}
