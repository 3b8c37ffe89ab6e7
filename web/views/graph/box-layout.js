// Places the tree's nodes in rows, each sorted from left to right.

import { heaviest } from "../../model/call-tree.js";

/** @import { CallNode } from "../../model/call-tree.js" */

/**
 * @typedef {object} Box
 * @property {number} left in CSS pixels
 * @property {number} width
 * @property {number} row
 * @property {CallNode} node
 * @property {number} whole the width of its operation, or else of the graph
 * @property {CallNode[]} [merged] if it is too narrow to tell apart: it and its narrow neighbours
 * @property {CallNode[]} [folded] if it stands for a run of library frames: those, from `node` inwards
 */

const NARROWEST = 2;
/**
 * A run of library frames is folded if it has this many, takes this much of the width of the graph
 * or of its operation, and keeps this share.
 */
const TRUNK = { frames: 4, width: 0.5, share: 0.8 };

/** @param {CallNode} node */
const isLibrary = ({ frame }) => frame.kind === "library" || frame.kind === "stdlib";

/**
 * The zoomed node and its callers take the whole width. Narrow siblings share a box, and their
 * callees are left out, so the work follows the pixels more than the size of the tree.
 * @param {CallNode} zoomed @param {number} width @returns {Box[][]}
 */
export function layOut(zoomed, width, foldsTrunk = false) {
  /** From the zoomed node outwards. @type {CallNode[][]} */
  const runs = [[zoomed]];
  for (let node = zoomed.parent; node; node = node.parent) {
    const run = runs[runs.length - 1];
    if (foldsTrunk && runs.length > 1 && isLibrary(node) && isLibrary(run[0])) run.unshift(node);
    else runs.push([node]);
  }
  /** @type {Box[][]} */
  const rows = runs
    .reverse()
    .flatMap((run) =>
      run.length < TRUNK.frames ? run.map((node) => ({ node })) : { node: run[0], folded: run },
    )
    .map((box, row) => [{ ...box, left: 0, width, whole: width, row }]);
  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const box of rows[rows.length - 1])
      if (!box.merged) placeChildren(box, width / zoomed.total, row);
    if (row.length === 0) return rows;
    for (const box of row) {
      if (foldsTrunk && !box.merged && box.width > TRUNK.width * box.whole)
        box.folded = trunkFrom(box.node);
    }
    rows.push(row);
  }
}

/** The library frames above the one at which the weight divides. @param {CallNode} first */
function trunkFrom(first) {
  const run = [];
  for (let node = first; isLibrary(node);) {
    const next = heaviest(node.children);
    if (!next || next.total < TRUNK.share * first.total) break;
    run.push(node);
    node = next;
  }
  return run.length >= TRUNK.frames ? run : undefined;
}

/** Whatever branches off a folded run hangs under its box, so no callee is lost. @param {Box} box */
function calleesOfBox({ node, folded }) {
  if (!folded) return node.children;
  return folded.flatMap(({ children }, at) => children.filter((child) => child !== folded[at + 1]));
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
  const callees = calleesOfBox(parent);
  // Operations sort first. What runs beside them has a trunk of its own too.
  const hasOperations = callees[0]?.frame.kind === "operation";
  for (const node of callees) {
    if (node.total <= 0) continue;
    const width = node.total * scale;
    if (width < NARROWEST && previous?.merged) {
      previous.merged.push(node);
      previous.width += width;
    } else {
      previous = {
        left,
        width,
        row: parent.row + 1,
        node,
        whole: hasOperations ? width : parent.whole,
        merged: width < NARROWEST ? [node] : undefined,
      };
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
