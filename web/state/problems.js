// What is wrong, in the order in which to read it: the server's findings, and what the page can
// tell from the groups of tasks, the operations, the processes and the timeline. One rule each.

import {
  formatAge,
  formatCount,
  formatRate,
  formatSeconds,
  formatShare,
  printable,
} from "../format.js";
import { findingLabel } from "../words.js";
import { byUrgency, foldFindings, hangRank, isRecent } from "./findings.js";
import { memo } from "./memo.js";
import { secondsOf } from "./query.js";
import { valueIn } from "./timeline.js";
import { keepsRising } from "./trend.js";

/** @import { WireOperations, WireTimeline } from "../client/wire.js" */
/** @import { Finding, Fold } from "./findings.js" */
/** @import { WatchedGroup } from "./groups.js" */
/** @import { Range } from "./query.js" */
/** @import { State } from "./store.js" */

/**
 * @typedef {{name: string, before: number, after: number, earlier: Range, recent: Range}} Slowdown
 * @typedef {{finding: Finding} | {leak: WatchedGroup} | {slowdown: Slowdown} | {pid: number} |
 *   {track: "gil_wait" | "gc" | "throttled"}} Evidence
 */

/**
 * @typedef {object} Problem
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

const FEWEST_CALLS = 5;
const SLOWER_FACTOR = 2;
const FAR_SLOWER_FACTOR = 10;
const SLOWER_SECONDS = 0.005;
const MOST_SLOWDOWNS = 3;
const LEAST_STEADY_RISE = 3;

/**
 * The operations whose median has doubled, those that cost most time first.
 * @param {WireOperations} earlier @param {WireOperations} recent @returns {Slowdown[]}
 */
export function findSlowdowns(earlier, recent) {
  const rows = new Map(earlier.operations.map((row) => [row.name, row]));
  const range = (/** @type {Range} */ { from, to }) => ({ from, to });
  return recent.operations
    .flatMap(({ name, count, p50: after }) => {
      const { count: had = 0, p50: before = 0 } = rows.get(name) ?? {};
      const isSlower = after >= Math.max(SLOWER_FACTOR * before, before + SLOWER_SECONDS);
      // A route that is far slower also ends far fewer calls.
      const needed = after >= FAR_SLOWER_FACTOR * before ? 2 : FEWEST_CALLS;
      if (!isSlower || had < FEWEST_CALLS || count < needed) return [];
      return [{ name, before, after, earlier: range(earlier), recent: range(recent) }];
    })
    .sort((a, b) => b.after - b.before - (a.after - a.before))
    .slice(0, MOST_SLOWDOWNS);
}

/** @param {Finding} finding */
export function titleOf({ kind, certain }) {
  const label = findingLabel(kind);
  return certain === false ? `Likely ${label.toLowerCase()}` : label;
}

/** Without the title that it may start with. @param {Finding} finding */
export function summaryOf(finding) {
  const lead = `${titleOf(finding)}: `;
  return finding.summary.slice(finding.summary.startsWith(lead) ? lead.length : 0);
}

/** @param {Fold} fold @param {number} now @param {boolean} isPast @returns {Problem} */
function ofFold(fold, now, isPast) {
  const { key, count, most, longest, ongoing, end } = fold;
  const finding = (hangRank(fold) > 0 && ongoing) || longest;
  const length = formatSeconds(most);
  const ago = ongoing ? "" : ` · ${formatAge(now - end)} ago`;
  return {
    key,
    tone: isPast || isRecent(fold, now) ? "bad" : "idle",
    title: titleOf(finding),
    subject: [
      printable(finding.operation ?? ""),
      finding.stack.length > 0 && `in ${finding.place.name}`,
    ]
      .filter(Boolean)
      .join(" "),
    location: finding.place.location,
    figures: (count > 1 ? `${formatCount(count)} times · up to ${length}` : length) + ago,
    summary: summaryOf(finding),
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
 * @param {State} state @returns {Problem[]}
 */
function leaks({ tasks, timeline }) {
  /** Workers share their lines. @type {Map<string, {leak: WatchedGroup, count: number, rate: number}>} */
  const lines = new Map();
  for (const leak of tasks.groups) {
    const { trend, streak } = leak.history;
    const isSteady = streak.steps >= LEAST_STEADY_RISE && tasksRise(timeline);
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
    subject: `in ${leak.place.name}`,
    location: leak.place.location,
    figures: `${formatCount(count)} tasks · +${formatRate(rate)}`,
    summary: "More and more tasks wait at this line: a leak, or a backlog.",
    isOngoing: false,
    evidence: { leak },
  }));
}

/** @param {Slowdown} slowdown @returns {Problem} */
function ofSlowdown(slowdown) {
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

/** @param {State} state @returns {Problem[]} */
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

/** With the seconds a second from which each is worth telling. */
const STRAINS = /** @type {const} */ ([
  [
    "throttled",
    0.05,
    "CPU throttled",
    "The container has used up its CPU quota, and is held back.",
  ],
  ["gil_wait", 0.5, "GIL contended", "Threads that could run stand in line for the GIL."],
  ["gc", 0.1, "Heavy GC", "The garbage collector runs often, or over many objects."],
]);
const SHORTEST_STRAIN_SECONDS = 3;

/** @param {State} state @returns {Problem[]} */
function strains({ timeline, recording, processes, query }) {
  if (!timeline || !recording || secondsOf(recording) < SHORTEST_STRAIN_SECONDS) return [];
  const living = query.pid === null ? processes.filter(({ alive }) => alive).length : 1;
  return STRAINS.flatMap(([track, least, title, summary]) => {
    // The series are sums, and many workers at ease must not add up to a strain.
    const sharers = track === "throttled" ? 1 : Math.max(1, living);
    const value = (valueIn(timeline, track, recording) ?? 0) / sharers;
    if (value < least) return [];
    const figures =
      track === "gil_wait"
        ? `${value.toFixed(1)} threads wait, on average`
        : `${formatShare(value)} of the time`;
    const rest = { subject: "", location: "", isOngoing: false };
    return { key: track, tone: "warn", title, figures, summary, evidence: { track }, ...rest };
  });
}

const foldsIn = memo(
  /** @param {Finding[]} rows @param {Range | null} range */
  (rows, range) =>
    foldFindings(
      rows.filter(
        ({ start, seconds }) => !range || (start <= range.to && start + seconds >= range.from),
      ),
    ),
);

/** The first of each kind leads, or else one noisy kind would fill the lines in sight. @param {Problem[]} problems */
function varied(problems) {
  const seen = new Set();
  const firsts = new Set(problems.filter(({ title }) => !seen.has(title) && seen.add(title)));
  return [...firsts, ...problems.filter((problem) => !firsts.has(problem))];
}

/** @param {State} state @returns {Problem[]} */
export function problemsOf(state) {
  const { findings, query, frozenAt, slowdowns } = state;
  const now = frozenAt ?? state.now;
  const past = frozenAt === null ? query.range : null;
  const found = byUrgency(foldsIn(findings.rows, past), now).map((fold) =>
    ofFold(fold, now, past !== null),
  );
  return [
    ...varied([
      ...found.filter(({ tone }) => tone === "bad"),
      ...(past ? [] : [...slowdowns.map(ofSlowdown), ...leaks(state), ...silentWorkers(state)]),
    ]),
    ...strains(state),
    ...found.filter(({ tone }) => tone === "idle"),
  ];
}
