// The stream's findings, and their repeats folded together.

import { printable } from "../format.js";
import { placeOf, tellingFrameOf, tellingIndex, withoutNative } from "./place.js";
import { identityOf } from "./replica.js";

/** @import { Message, WireFinding, WireMember } from "../client/wire.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Place } from "./place.js" */
/** @import { Tree } from "./tree.js" */

/** @typedef {Omit<WireMember, "stack"> & {stack: Frame[]}} Member */

/**
 * @typedef {Omit<WireFinding, "stack" | "cycle"> &
 *   {stack: Frame[], cycle: Member[], place: Place, key: string}} Finding
 */

/**
 * @typedef {object} Fold
 * @property {string} key
 * @property {number} count
 * @property {number} seconds of them all
 * @property {number} end of the latest
 * @property {number} most the seconds of the longest
 * @property {Finding} longest at the line that has cost most
 * @property {Finding | null} ongoing the longest that is
 */

/**
 * @typedef {object} Findings
 * @property {Finding[]} rows
 * @property {number} dropped
 * @property {ReadonlySet<string>} suspects the keys of the threads in those that go on
 */

/** @type {Findings} */
export const NO_FINDINGS = { rows: [], dropped: 0, suspects: new Set() };

const RECENT_SECONDS = 60;
/** A shorter one is over before it is read, so it does not reorder the list. */
const URGENT_SECONDS = 1;
/** The gravest last. */
const HANGS = ["gil_held", "stuck", "deadlock"];

/**
 * One guilty line is one fault, wherever inside a library each stall was caught, and in
 * whichever worker.
 * A cycle of threads is known by the lines of all its members.
 * @param {WireFinding} row @param {Frame[]} mixed @param {Member[]} cycle
 */
function foldKey({ kind, pid, thread, operation, certain }, mixed, cycle) {
  const lines = cycle.map((member) => tellingFrameOf(member.stack)?.key);
  if (lines.length > 0) return [kind, certain, ...lines.sort()].join();
  const stack = withoutNative(mixed);
  const index = tellingIndex(stack);
  const guilty = stack[index]?.kind === "own" ? stack.slice(0, index + 1) : stack;
  return [kind, operation, ...(index < 0 ? [pid, thread] : guilty.map(({ key }) => key))].join();
}

/** @param {Fold} fold @param {number} now */
export function isRecent({ ongoing, end }, now) {
  return ongoing !== null || now - end < RECENT_SECONDS;
}

/** 0 unless it is a hang that goes on; else higher for a graver one. @param {Fold} fold */
export function hangRank({ ongoing }) {
  if (!ongoing) return 0;
  return HANGS.indexOf(ongoing.kind) + 1 + Number(ongoing.certain === true);
}

/**
 * Hangs that go on, then whatever else does, then what is recent; each by the time it has cost.
 * @param {Fold[]} folds @param {number} now
 */
export function byUrgency(folds, now) {
  const urgency = (/** @type {Fold} */ fold) =>
    Number((fold.ongoing?.seconds ?? 0) >= URGENT_SECONDS) + Number(isRecent(fold, now));
  return [...folds].sort(
    (a, b) => hangRank(b) - hangRank(a) || urgency(b) - urgency(a) || b.seconds - a.seconds,
  );
}

export class FindingLog {
  /** A new object whenever a finding changes. */
  findings = NO_FINDINGS;
  /** @type {Map<number, Finding>} */
  #rows = new Map();

  /** @param {Message["findings"]} change @param {Tree} tree which has its stacks */
  apply({ first, dropped, rows }, tree) {
    const before = this.#rows.size;
    for (const id of this.#rows.keys()) if (id < first) this.#rows.delete(id);
    if (rows.length === 0 && this.#rows.size === before && dropped === this.findings.dropped)
      return;
    for (const row of rows) {
      const stack = tree.stack(row.stack).path();
      const summary = printable(row.summary);
      const cycle = (row.cycle ?? []).map((member) => ({
        ...member,
        name: identityOf({ pid: row.pid, id: member.thread, name: member.name }).name,
        stack: tree.stack(member.stack).path(),
      }));
      const key = foldKey(row, stack, cycle);
      this.#rows.set(row.id, { ...row, summary, stack, cycle, place: placeOf(stack), key });
    }
    const all = [...this.#rows.values()];
    const suspects = all
      .filter(({ ongoing }) => ongoing)
      .flatMap(({ pid, thread, cycle }) =>
        [thread, ...cycle.map((member) => member.thread)].map(
          (id) => identityOf({ pid, id, name: "" }).key,
        ),
      );
    this.findings = { rows: all, dropped, suspects: new Set(suspects) };
  }
}

/** @param {Finding[]} rows */
export function foldFindings(rows) {
  /** @type {Map<string, Fold>} */
  const folds = new Map();
  for (const row of rows) {
    const { key, start, seconds } = row;
    const fold = folds.get(key) ?? {
      key,
      count: 0,
      seconds: 0,
      most: 0,
      end: 0,
      longest: row,
      ongoing: null,
    };
    fold.count++;
    fold.seconds += seconds;
    fold.most = Math.max(fold.most, seconds);
    fold.end = Math.max(fold.end, start + seconds);
    if (seconds > fold.longest.seconds) fold.longest = row;
    if (row.ongoing && seconds >= (fold.ongoing?.seconds ?? 0)) fold.ongoing = row;
    folds.set(key, fold);
  }
  return byOperation([...folds.values()]);
}

/** A slow operation is one fault, at whichever lines its calls were caught. @param {Fold[]} folds */
function byOperation(folds) {
  /** @type {Map<string, Fold>} */
  const merged = new Map();
  for (const fold of folds.sort((a, b) => b.seconds - a.seconds)) {
    const { operation } = fold.longest;
    const key = operation === undefined ? fold.key : `operation ${operation}`;
    const first = merged.get(key);
    if (!first) {
      merged.set(key, { ...fold, key });
      continue;
    }
    first.count += fold.count;
    first.seconds += fold.seconds;
    first.most = Math.max(first.most, fold.most);
    first.end = Math.max(first.end, fold.end);
    first.ongoing ??= fold.ongoing;
  }
  return [...merged.values()];
}
