// The stream's findings, with the repeats of one fault in one group.

import { printable } from "../base/formatting.js";
import { oneOfEachKindFirst } from "../base/lists.js";
import { isPython } from "../model/frame.js";
import { threadIdentity } from "../model/thread.js";
import { blameOf, blamedFrame } from "./blamed-frame.js";

/** @import { FindingKind, StreamMessage, WireFinding, WireMember } from "../model/api-types.js" */
/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Blame } from "./blamed-frame.js" */
/** @typedef {Omit<WireMember, "stack"> & {stack: Frame[]}} CycleMember */

/**
 * @typedef {Omit<WireFinding, "stack" | "cycle"> &
 *   {stack: Frame[], cycle: CycleMember[], blame: Blame, key: string, title: string, hangRank: number,
 *   isWarning: boolean, mode: string | undefined, wire: WireFinding}} Finding `mode` shows its evidence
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
 * @property {FindingKind[]} kinds
 */

/** @type {Findings} */
export const NO_FINDINGS = { rows: [], dropped: 0, kinds: [] };

const RECENT_SECONDS = 60;
const RECENT_DEATH_SECONDS = 3600;
/** A shorter one is over before it is read, so it does not reorder the list. */
const URGENT_SECONDS = 1;
/** For files with no table of kinds, which have no others. @type {FindingKind[]} */
const FIRST_RELEASE_KINDS = [
  { name: "loop_blocked", title: "Loop blocked", hang_rank: 0 },
  { name: "slow_operation", title: "Slow operation", hang_rank: 0 },
  { name: "gil_held", title: "GIL held", hang_rank: 1 },
  { name: "stuck", title: "Stuck", hang_rank: 2 },
  { name: "deadlock", title: "Deadlock", hang_rank: 3 },
];

/**
 * One blamed line is one fault, in whichever worker and wherever inside a library it was caught.
 * A cycle of threads is known by the lines of all its members. Only old files need this rule.
 * @param {WireFinding} row @param {Frame[]} stack @param {CycleMember[]} cycle
 */
function groupKey({ kind, pid, thread, operation, certain }, stack, cycle) {
  const lines = cycle.map((member) => blamedFrame(member.stack)?.key);
  if (lines.length > 0) return [kind, certain, ...lines.sort()].join();
  const python = stack.filter(isPython);
  const blamed = blamedFrame(stack);
  const callers = blamed?.kind === "own" ? python.slice(0, python.lastIndexOf(blamed) + 1) : python;
  return [kind, operation, ...(blamed ? callers.map(({ key }) => key) : [pid, thread])].join();
}

/** A death is over at once, but it is not mended. @param {FindingGroup} group @param {number} now */
export function isRecent({ ongoing, end, longest }, now) {
  return ongoing !== null || longest.kind === "worker_died" || now - end < RECENT_SECONDS;
}

/** 0 unless it is a hang that goes on; else higher for a graver one. @param {FindingGroup} group */
function hangRank({ ongoing }) {
  return ongoing?.hangRank ? ongoing.hangRank + Number(ongoing.certain === true) : 0;
}

/** @param {FindingGroup[]} groups @param {number} now */
export function byUrgency(groups, now) {
  const urgency = (/** @type {FindingGroup} */ { longest, ongoing, end }) =>
    2 * Number(longest.kind === "worker_died" && now - end < RECENT_DEATH_SECONDS) +
    Number((ongoing?.seconds ?? 0) >= URGENT_SECONDS);
  const weight = (/** @type {FindingGroup} */ group) => (group.ongoing ?? group).seconds;
  const lead = (/** @type {FindingGroup} */ group) => group.ongoing ?? group.longest;
  return [...groups].sort(
    (a, b) =>
      Number(a.longest.isWarning) - Number(b.longest.isWarning) ||
      hangRank(b) - hangRank(a) ||
      urgency(b) - urgency(a) ||
      weight(b) - weight(a) ||
      lead(b).start - lead(a).start ||
      lead(b).id - lead(a).id,
  );
}

/**
 * The order of server/analysis/finding_groups.c. tests/rule_vectors.json holds this copy to it.
 * @param {FindingGroup[]} groups @param {number} now
 */
export function inListOrder(groups, now) {
  const sorted = byUrgency(groups, now);
  return [true, false].flatMap((recent) => {
    const part = sorted.filter((group) => isRecent(group, now) === recent);
    const kindsFirst = oneOfEachKindFirst(part, ({ longest }) => longest.kind);
    return [...new Set([...part.filter(hangRank), ...kindsFirst])];
  });
}

export class FindingLog {
  /** A new object whenever a finding changes. */
  findings;
  /** @type {Map<number, Finding>} */
  #rows = new Map();
  #kinds;

  /** @param {FindingKind[]} [kinds] */
  constructor(kinds) {
    this.#kinds = kinds ?? FIRST_RELEASE_KINDS;
    /** @type {Findings} */
    this.findings = { ...NO_FINDINGS, kinds: this.#kinds };
  }

  /** @param {StreamMessage["findings"]} change @param {CallTree} tree which has its stacks */
  apply({ first, dropped, rows }, tree) {
    const before = this.#rows.size;
    for (const id of this.#rows.keys()) if (id < first) this.#rows.delete(id);
    if (rows.length === 0 && this.#rows.size === before && dropped === this.findings.dropped)
      return;
    for (const row of rows) {
      const stack = tree.stack(row.stack).path();
      const kind = this.#kinds.find((each) => each.name === row.kind);
      const name = printable(kind?.title ?? row.kind);
      const title = row.certain === false ? `Likely ${name.toLowerCase()}` : name;
      const summary = printable(row.summary).replace(`${title}: `, (lead, at) => (at ? lead : ""));
      const cycle = (row.cycle ?? []).map((member) => ({
        ...member,
        name: threadIdentity({ pid: row.pid, id: member.thread, name: member.name }).name,
        stack: tree.stack(member.stack).path(),
      }));
      this.#rows.set(row.id, {
        ...row,
        ...{ wire: row, title, summary, stack, cycle, blame: blameOf(stack) },
        key: row.group ?? groupKey(row, stack, cycle),
        hangRank: kind?.hang_rank ?? 0,
        isWarning: kind?.severity === "warning",
        mode: kind?.mode,
      });
    }
    this.findings = { rows: [...this.#rows.values()], dropped, kinds: this.#kinds };
  }
}

/** @param {Finding[]} rows */
export function groupFindings(rows) {
  const ofOneLine = rows.map((row) => {
    const { key, start, seconds } = row;
    const ongoing = row.ongoing ? row : null;
    return { key, count: 1, seconds, most: seconds, end: start + seconds, longest: row, ongoing };
  });
  // A slow operation is one fault, at whichever lines its calls were caught.
  const ofOneOperation = mergeByKey(ofOneLine).map((group) => {
    const { kind, operation } = group.longest;
    return kind === "slow_operation" ? { ...group, key: `operation ${operation}` } : group;
  });
  return mergeByKey(ofOneOperation);
}

/** The group that has cost most time gives the examples. @param {FindingGroup[]} groups */
function mergeByKey(groups) {
  /** @type {Map<string, FindingGroup>} */
  const merged = new Map();
  for (const group of groups.sort((a, b) => b.seconds - a.seconds || b.end - a.end)) {
    const first = merged.get(group.key);
    if (!first) {
      merged.set(group.key, group);
      continue;
    }
    first.count += group.count;
    first.seconds += group.seconds;
    first.most = Math.max(first.most, group.most);
    first.end = Math.max(first.end, group.end);
    if (group.ongoing && group.ongoing.seconds > (first.ongoing?.seconds ?? -1))
      first.ongoing = group.ongoing;
  }
  return [...merged.values()];
}
