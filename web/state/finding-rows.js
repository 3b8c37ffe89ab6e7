// The rows of the findings list, most urgent first. The service makes every finding.

import { groupFindings, inListOrder, isRecent } from "../analysis/finding-groups.js";
import { formatAge, formatCount, formatSeconds, printable } from "../base/formatting.js";
import { memo } from "../base/memo.js";
import { outerNameOf } from "../model/frame.js";
import { overlaps } from "../model/query.js";
import { keyOf } from "../model/thread.js";
import { listTimeOf } from "./store.js";

/** @import { Finding, FindingGroup } from "../analysis/finding-groups.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { TimeRange } from "../model/query.js" */
/** @import { State } from "./store.js" */

/**
 * @typedef {object} FindingRow
 * @property {string} key
 * @property {"bad" | "warn" | "idle"} tone
 * @property {string} subject
 * @property {string} figures
 * @property {Finding} finding the one that the row names and opens
 */

/** @param {FindingGroup} group @param {number} now @param {number} judgedAt @returns {FindingRow} */
function rowOfGroup(group, now, judgedAt) {
  const { key, count, most, longest, ongoing, end } = group;
  const finding = ongoing ?? longest;
  const length = formatSeconds(most);
  const times = [
    count > 1 && `${formatCount(count)} times`,
    most > 0 && (count > 1 ? `up to ${length}` : length),
  ];
  const figures = finding.figure ? [printable(finding.figure)] : times;
  const ago = !ongoing && `${formatAge(now - end)} ago`;
  const subject = [
    finding.operation,
    finding.stack.length > 0 && `in ${outerNameOf(finding.blame.name)}`,
  ];
  return {
    key,
    tone: !isRecent(group, judgedAt) ? "idle" : finding.isWarning ? "warn" : "bad",
    subject: printable(subject.filter(Boolean).join(" ")),
    figures: [...figures, ago].filter(Boolean).join(" · "),
    finding,
  };
}

const groupsIn = memo(
  /** @param {Finding[]} rows @param {TimeRange | null} range */
  (rows, range) => groupFindings(rows.filter((row) => !range || overlaps(row, range))),
);

/** The window that the user has rewound to. A frozen page still lists every finding. @param {State} state */
export function pastWindowOf({ frozenAt, query }) {
  return frozenAt === null ? query.range : null;
}

/** @param {State} state @returns {FindingRow[]} */
export function findingRowsOf(state) {
  const now = listTimeOf(state);
  const past = pastWindowOf(state);
  // In a past window, every finding counts as recent.
  const judgedAt = past ? -Infinity : now;
  return inListOrder(groupsIn(state.findings.rows, past), judgedAt).map((group) =>
    rowOfGroup(group, now, judgedAt),
  );
}

/** The findings of a kind that hold at some time in a window. @param {State} state @param {string} kind @param {TimeRange | null} window */
export function findingsIn({ findings }, kind, window) {
  return findings.rows.filter((row) => row.kind === kind && window && overlaps(row, window));
}

/** What led to the source that is shown: a finding, which keeps growing while it goes on, or a stack. @param {State} state @returns {{stack: Frame[], finding?: Finding} | null} */
export function evidenceOf({ openFinding, findings, evidence }) {
  const finding = findings.rows.find((row) => keyOf(row) === openFinding);
  return finding ? { stack: finding.stack, finding } : evidence;
}
