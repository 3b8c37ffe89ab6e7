// The rows of the findings list, most urgent first: the server's findings, and what the page can
// tell from the groups of tasks, the operations, the processes and the timeline. One rule each.

import { byUrgency, groupFindings, hangRank, isRecent } from "../analysis/finding-groups.js";
import { keepsRising } from "../analysis/growth-trend.js";
import {
  formatAge,
  formatCount,
  formatRate,
  formatSeconds,
  formatShare,
  printable,
} from "../base/formatting.js";
import { memo } from "../base/memo.js";
import { overlaps, secondsOf } from "../model/query.js";
import { valueIn } from "../model/timeline-series.js";

/** @import { Finding, FindingGroup } from "../analysis/finding-groups.js" */
/** @import { Slowdown } from "../analysis/slower-operations.js" */
/** @import { TrackedTaskGroup } from "../analysis/task-groups.js" */
/** @import { WireTimeline } from "../model/api-types.js" */
/** @import { TimeRange } from "../model/query.js" */
/** @import { State } from "./store.js" */

/**
 * @typedef {{finding: Finding} | {leak: TrackedTaskGroup} | {slowdown: Slowdown} | {pid: number} |
 *   {track: "gil_wait" | "gc" | "throttled"}} Evidence
 */

/**
 * @typedef {object} FindingRow
 * @property {string} key
 * @property {"bad" | "warn" | "idle"} tone
 * @property {string} title
 * @property {string} subject
 * @property {string} location
 * @property {string} figures
 * @property {string} summary
 * @property {boolean} isOngoing
 * @property {Evidence} evidence
 */

const MIN_STEADY_RISES = 3;

/** @param {FindingGroup} group @param {number} now @param {boolean} isPast @returns {FindingRow} */
function rowOfGroup(group, now, isPast) {
  const { key, count, most, longest, ongoing, end } = group;
  const finding = (hangRank(group) > 0 && ongoing) || longest;
  const length = formatSeconds(most);
  const ago = ongoing ? "" : ` · ${formatAge(now - end)} ago`;
  return {
    key,
    tone: isPast || isRecent(group, now) ? "bad" : "idle",
    title: finding.title,
    subject: [
      printable(finding.operation ?? ""),
      finding.stack.length > 0 && `in ${finding.blame.name}`,
    ]
      .filter(Boolean)
      .join(" "),
    location: finding.blame.location,
    figures: (count > 1 ? `${formatCount(count)} times · up to ${length}` : length) + ago,
    summary: finding.summary,
    isOngoing: ongoing !== null,
    evidence: { finding },
  };
}

/** A column's peak is noisy, so each pair gives its lesser. */
const tasksRise = memo((/** @type {WireTimeline | null} */ timeline) => {
  const counts = (timeline?.series.tasks ?? []).filter((count) => count !== null);
  return keepsRising(counts.map((count, index) => Math.min(count, counts[index + 1] ?? count)));
});

/**
 * A group that the page has watched grow; or, so that a fresh page need not wait, one that has only
 * gained tasks while the timeline shows their number climbing.
 * @param {State} state @returns {FindingRow[]}
 */
function leaks({ tasks, timeline }) {
  /** Workers share their lines. @type {Map<string, {leak: TrackedTaskGroup, count: number, rate: number}>} */
  const lines = new Map();
  for (const leak of tasks.groups) {
    const { trend, streak } = leak.history;
    const isSteady = streak.steps >= MIN_STEADY_RISES && tasksRise(timeline);
    const growth = trend.growth ?? (isSteady ? streak : null);
    if (!growth) continue;
    const key = `leak ${leak.stack.map((frame) => frame.key)}`;
    const { count = 0, rate = 0 } = lines.get(key) ?? {};
    lines.set(key, { leak, count: count + leak.count, rate: rate + growth.rise / growth.seconds });
  }
  return [...lines].map(([key, { leak, count, rate }]) => ({
    key,
    tone: "bad",
    title: "Tasks pile up",
    subject: `in ${leak.blame.name}`,
    location: leak.blame.location,
    figures: `${formatCount(count)} tasks · +${formatRate(rate)}`,
    summary: "More and more tasks wait at this line: a leak, or a backlog.",
    isOngoing: false,
    evidence: { leak },
  }));
}

/** @param {Slowdown} slowdown @returns {FindingRow} */
function rowOfSlowdown(slowdown) {
  const { name, before, after, earlier, recent } = slowdown;
  const [was, is] = [before, after].map(formatSeconds);
  return {
    key: `slower ${name}`,
    tone: "bad",
    title: "Turned slow",
    subject: printable(name),
    location: "",
    figures: `${was} → ${is}`,
    summary: `Its median call takes ${is}. Until ${formatAge(recent.to - earlier.to)} ago it took ${was}.`,
    isOngoing: false,
    evidence: { slowdown },
  };
}

/** @param {State} state @returns {FindingRow[]} */
function silentWorkers({ processes, query }) {
  return processes
    .filter(({ alive, silent, pid }) => alive && silent && (query.pid ?? pid) === pid)
    .map(({ pid, cpu }) => ({
      key: `silent ${pid}`,
      tone: "warn",
      title: "Silent worker",
      subject: `pid ${pid}`,
      location: "",
      figures: `${formatSeconds(cpu)} of CPU`,
      summary: "It lives, but sends no samples: it is stopped, or hung before its sampler started.",
      isOngoing: false,
      evidence: { pid },
    }));
}

/** Each with the seconds a second from which it is listed. */
const RESOURCE_WARNINGS = /** @type {const} */ ([
  ["throttled", 0.05, "CPU throttled", "The container has used up its CPU quota."],
  ["gil_wait", 0.5, "GIL contended", "Threads that could run wait for the GIL."],
  ["gc", 0.1, "Heavy GC", "The garbage collector runs often, or over many objects."],
]);
const MIN_WARNING_SECONDS = 3;

/** @param {State} state @returns {FindingRow[]} */
function resourceWarnings({ timeline, recording, processes, query }) {
  if (!timeline || !recording || secondsOf(recording) < MIN_WARNING_SECONDS) return [];
  const living = query.pid === null ? processes.filter(({ alive }) => alive).length : 1;
  return RESOURCE_WARNINGS.flatMap(([track, least, title, summary]) => {
    // The series are sums, and many workers at ease must not add up to a warning.
    const divisor = track === "throttled" ? 1 : Math.max(1, living);
    const value = (valueIn(timeline, track, recording) ?? 0) / divisor;
    if (value < least) return [];
    const figures =
      track === "gil_wait"
        ? `${value.toFixed(1)} threads wait, on average`
        : `${formatShare(value)} of the time`;
    const rest = { subject: "", location: "", isOngoing: false };
    return { key: track, tone: "warn", title, figures, summary, evidence: { track }, ...rest };
  });
}

const groupsIn = memo(
  /** @param {Finding[]} rows @param {TimeRange | null} range */
  (rows, range) => groupFindings(rows.filter((row) => !range || overlaps(row, range))),
);

/** The first of each kind leads, or else one noisy kind would fill the lines in sight. @param {FindingRow[]} rows */
function oneOfEachKindFirst(rows) {
  const seen = new Set();
  const firsts = new Set(rows.filter(({ title }) => !seen.has(title) && seen.add(title)));
  return [...firsts, ...rows.filter((row) => !firsts.has(row))];
}

/** @param {State} state @returns {FindingRow[]} */
export function findingRowsOf(state) {
  const { findings, query, frozenAt, slowdowns } = state;
  const now = frozenAt ?? state.now;
  const past = frozenAt === null ? query.range : null;
  const found = byUrgency(groupsIn(findings.rows, past), now).map((group) =>
    rowOfGroup(group, now, past !== null),
  );
  return [
    ...oneOfEachKindFirst([
      ...found.filter(({ tone }) => tone === "bad"),
      ...(past ? [] : [...slowdowns.map(rowOfSlowdown), ...leaks(state), ...silentWorkers(state)]),
    ]),
    ...resourceWarnings(state),
    ...found.filter(({ tone }) => tone === "idle"),
  ];
}
