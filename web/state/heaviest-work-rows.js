// The ranking beside the heaviest lines: the operations, queries and imports with most weight, and
// the packages that have what is under no line of the user's.

import { blamedFrameAt } from "../analysis/blamed-frame.js";
import { packageNameOf, stacksWithContexts } from "../analysis/stack-contexts.js";
import { oneOfEachKindFirst } from "../base/lists.js";
import { memo } from "../base/memo.js";
import { displayedOf } from "./displayed-profile.js";
import { figureOfWeight, rankedRowCount } from "./heaviest-line-rows.js";

/** @import { Frame } from "../model/frame.js" */
/** @import { Profile } from "./displayed-profile.js" */
/** @import { State } from "./store.js" */

/**
 * @typedef {object} Work
 * @property {string} kind
 * @property {string} name
 * @property {string} aside of a package: the operation that it is in
 * @property {Frame} frame of a package: any of its frames
 * @property {number} weight
 */

/**
 * From the outside in, which is the order of the rows, and each with its least share. Every service
 * has some late imports, and some time outside the user's code.
 */
const KINDS = new Map([
  ["operation", 0.01],
  ["query", 0.002],
  ["import", 0.05],
  ["package", 0.1],
]);
const ORDER = [...KINDS.keys()];

/** An ORM's list of columns would crowd out the table's name. @param {string} query */
const withoutColumns = (query) => query.replace(/^SELECT .{12,}? FROM /is, "… FROM ");

const heaviestWork = memo((/** @type {Profile} */ { tree }) => {
  /** @type {Map<string, Work>} */
  const rows = new Map();
  /** @param {string} kind @param {string} name @param {string} aside @param {Frame} frame @param {number} weight */
  function add(kind, name, aside, frame, weight) {
    const key = `${kind}\0${kind === "query" ? frame.name : name}\0${aside}`;
    const row = rows.get(key) ?? { kind, name, aside, frame, weight: 0 };
    row.weight += weight;
    rows.set(key, row);
  }
  for (const { index, weight, contexts } of stacksWithContexts(tree)) {
    const { operation, query, import: imported, library } = contexts;
    if (operation) add("operation", operation.name, "", operation, weight);
    else if (imported) add("import", packageNameOf(imported), "", imported, weight);
    if (query) add("query", withoutColumns(query.name), "", query, weight);
    // The footer has the profiler's own cost.
    if (library && library.name !== "[liveflame]" && blamedFrameAt(tree, index)?.kind !== "own") {
      const aside = operation ? `in ${operation.name}` : "";
      add("package", packageNameOf(library), aside, library, weight);
    }
  }
  return [...rows.values()]
    .filter((row) => row.weight >= (KINDS.get(row.kind) ?? Infinity) * tree.root.total)
    .sort((a, b) => b.weight - a.weight);
});

/** The heaviest of each kind has a row before the second of any. @param {State} state */
export function workRowsOf(state) {
  const displayed = displayedOf(state);
  if (!displayed || displayed.comparison) return [];
  return oneOfEachKindFirst(heaviestWork(displayed.profile), ({ kind }) => kind)
    .slice(0, rankedRowCount(state))
    .sort((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind) || b.weight - a.weight)
    .map((row) => ({ ...row, ...figureOfWeight(row.weight, displayed.profile) }));
}
