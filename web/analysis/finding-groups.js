// The stream's findings, and their repeats folded together.

import { printable } from "../base/formatting.js";
import { threadIdentity } from "../model/thread.js";
import { blameOf, blamedFrame, blamedIndex, withoutNative } from "./blamed-frame.js";

/** @import { StreamMessage, WireFinding, WireMember } from "../model/api-types.js" */
/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Blame } from "./blamed-frame.js" */
/** @typedef {Omit<WireMember, "stack"> & {stack: Frame[]}} CycleMember */

/**
 * @typedef {Omit<WireFinding, "stack" | "cycle"> &
 *   {stack: Frame[], cycle: CycleMember[], blame: Blame, key: string}} Finding
 */

/**
 * @typedef {object} FindingGroup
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
 * @property {ReadonlySet<string>} threadKeys the keys of the threads in those that go on
 */

/** @type {Findings} */
export const NO_FINDINGS = { rows: [], dropped: 0, threadKeys: new Set() };

const RECENT_SECONDS = 60;
/** A shorter one is over before it is read, so it does not reorder the list. */
const URGENT_SECONDS = 1;
/** The gravest last. */
const HANGS = ["gil_held", "stuck", "deadlock"];

/**
 * One guilty line is one fault, wherever inside a library each stall was caught, and in
 * whichever worker.
 * A cycle of threads is known by the lines of all its members.
 * @param {WireFinding} row @param {Frame[]} mixed @param {CycleMember[]} cycle
 */
function groupKey({ kind, pid, thread, operation, certain }, mixed, cycle) {
  const lines = cycle.map((member) => blamedFrame(member.stack)?.key);
  if (lines.length > 0) return [kind, certain, ...lines.sort()].join();
  const stack = withoutNative(mixed);
  const index = blamedIndex(stack);
  const blamedStack = stack[index]?.kind === "own" ? stack.slice(0, index + 1) : stack;
  return [
    kind,
    operation,
    ...(index < 0 ? [pid, thread] : blamedStack.map(({ key }) => key)),
  ].join();
}

/** @param {FindingGroup} group @param {number} now */
export function isRecent({ ongoing, end }, now) {
  return ongoing !== null || now - end < RECENT_SECONDS;
}

/** 0 unless it is a hang that goes on; else higher for a graver one. @param {FindingGroup} group */
export function hangRank({ ongoing }) {
  if (!ongoing) return 0;
  return HANGS.indexOf(ongoing.kind) + 1 + Number(ongoing.certain === true);
}

/**
 * Hangs that go on, then whatever else does, then what is recent; each by the time it has cost.
 * @param {FindingGroup[]} groups @param {number} now
 */
export function byUrgency(groups, now) {
  const urgency = (/** @type {FindingGroup} */ group) =>
    Number((group.ongoing?.seconds ?? 0) >= URGENT_SECONDS) + Number(isRecent(group, now));
  return [...groups].sort(
    (a, b) => hangRank(b) - hangRank(a) || urgency(b) - urgency(a) || b.seconds - a.seconds,
  );
}

export class FindingLog {
  /** A new object whenever a finding changes. */
  findings = NO_FINDINGS;
  /** @type {Map<number, Finding>} */
  #rows = new Map();

  /** @param {StreamMessage["findings"]} change @param {CallTree} tree which has its stacks */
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
        name: threadIdentity({ pid: row.pid, id: member.thread, name: member.name }).name,
        stack: tree.stack(member.stack).path(),
      }));
      const key = groupKey(row, stack, cycle);
      this.#rows.set(row.id, { ...row, summary, stack, cycle, blame: blameOf(stack), key });
    }
    const all = [...this.#rows.values()];
    const threadKeys = all
      .filter(({ ongoing }) => ongoing)
      .flatMap(({ pid, thread, cycle }) =>
        [thread, ...cycle.map((member) => member.thread)].map(
          (id) => threadIdentity({ pid, id, name: "" }).key,
        ),
      );
    this.findings = { rows: all, dropped, threadKeys: new Set(threadKeys) };
  }
}

/** @param {Finding[]} rows */
export function groupFindings(rows) {
  /** @type {Map<string, FindingGroup>} */
  const groups = new Map();
  for (const row of rows) {
    const { key, start, seconds } = row;
    const group = groups.get(key) ?? {
      key,
      count: 0,
      seconds: 0,
      most: 0,
      end: 0,
      longest: row,
      ongoing: null,
    };
    group.count++;
    group.seconds += seconds;
    group.most = Math.max(group.most, seconds);
    group.end = Math.max(group.end, start + seconds);
    if (seconds > group.longest.seconds) group.longest = row;
    if (row.ongoing && seconds >= (group.ongoing?.seconds ?? 0)) group.ongoing = row;
    groups.set(key, group);
  }
  return byOperation([...groups.values()]);
}

/** A slow operation is one fault, at whichever lines its calls were caught. @param {FindingGroup[]} groups */
function byOperation(groups) {
  /** @type {Map<string, FindingGroup>} */
  const merged = new Map();
  for (const group of groups.sort((a, b) => b.seconds - a.seconds)) {
    const { operation } = group.longest;
    const key = operation === undefined ? group.key : `operation ${operation}`;
    const first = merged.get(key);
    if (!first) {
      merged.set(key, { ...group, key });
      continue;
    }
    first.count += group.count;
    first.seconds += group.seconds;
    first.most = Math.max(first.most, group.most);
    first.end = Math.max(first.end, group.end);
    first.ongoing ??= group.ongoing;
  }
  return [...merged.values()];
}
