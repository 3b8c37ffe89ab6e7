// The stream's groups of tasks, with the history of each one's count. That outlives a
// snapshot, so a change of mode or filter does not forget it.

import { codeLineOf } from "../model/frame.js";
import { keyOf } from "../model/thread.js";
import { blameOf } from "./blamed-frame.js";

/** @import { StreamMessage, WireGroup } from "../model/api-types.js" */
/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Finding } from "./finding-groups.js" */
/** @import { Blame } from "./blamed-frame.js" */

/**
 * @typedef {Omit<WireGroup<unknown>, "stack"> & {stack: Frame[], blame: Blame}} TaskGroup
 * @typedef {TaskGroup & {key: string, history: GroupHistory, leak?: Finding}} TrackedTaskGroup
 */

/**
 * @typedef {object} Tasks
 * @property {number} total
 * @property {number} omitted
 * @property {TrackedTaskGroup[]} groups leaking ones first, then the largest; some may be empty now
 */

/** @type {Tasks} */
export const NO_TASKS = { total: 0, omitted: 0, groups: [] };

/** A busy service's groups empty and fill all the time. Their rows stay, to be read and chosen. */
const LINGER_SECONDS = 10;
/** The weight of each message in a moving average. */
const SMOOTHING = 0.08;
const KEPT_SECONDS = 30;

/** One group's counts over time. */
class GroupHistory {
  /** One for each of the last seconds. A new array whenever they change. @type {readonly number[]} */
  counts = [];
  /** When it last had a task. */
  seen = 0;
  /** Whether a task has ever been seen to leave it. */
  hasTurnover = false;
  #count = 0;
  #since = Infinity;
  #second = 0;

  /** @param {number} mean its count, smoothed so that the rows seldom change places */
  constructor(mean) {
    this.mean = mean;
  }

  /** @param {number} now @param {TaskGroup} group */
  add(now, { count, since }) {
    if (count > 0) this.seen = now;
    this.mean += (count - this.mean) * SMOOTHING;
    // Under a steady load each task is replaced at once, and only the oldest one's age shows it.
    this.hasTurnover ||= count < this.#count || since > this.#since;
    this.#count = count;
    this.#since = since;
    if (Math.floor(now) === this.#second) return;
    this.#second = Math.floor(now);
    this.counts = [...this.counts, count].slice(-KEPT_SECONDS);
  }
}

/** @param {TrackedTaskGroup} a @param {TrackedTaskGroup} b */
function compareGroups(a, b) {
  const leaksFirst = Number(b.leak !== undefined) - Number(a.leak !== undefined);
  return leaksFirst || Math.round(b.history.mean) - Math.round(a.history.mean);
}

/** @param {Finding} finding @param {TaskGroup} group */
function isAbout({ pid, stack }, group) {
  return pid === group.pid && stack.map(codeLineOf).join() === group.stack.map(codeLineOf).join();
}

export class TaskGroupTracker {
  /** In order of arrival, which settles ties. @type {Map<string, TrackedTaskGroup>} */
  #groups = new Map();

  /**
   * @param {StreamMessage} message @param {CallTree} tree which has its stacks
   * @param {Finding[]} findings @returns {Tasks}
   */
  apply({ type, tasks, to: now }, tree, findings) {
    const isSnapshot = type === "snapshot";
    const gone = isSnapshot ? [...this.#groups.keys()] : tasks.gone.map(keyOf);
    for (const key of gone) this.#empty(key);
    for (const row of tasks.groups) {
      const key = keyOf(row);
      const stack = tree.stack(row.stack).path();
      const history =
        this.#groups.get(key)?.history ?? new GroupHistory(isSnapshot ? row.count : 0);
      this.#groups.set(key, { ...row, key, stack, blame: blameOf(stack), history });
    }
    const leaks = findings.filter(({ kind, ongoing }) => kind === "task_leak" && ongoing);
    for (const [key, group] of this.#groups) {
      group.history.add(now, group);
      group.leak = leaks.find((leak) => isAbout(leak, group));
      if (now - group.history.seen > LINGER_SECONDS) this.#groups.delete(key);
    }
    const { total, omitted } = tasks;
    return { total, omitted, groups: [...this.#groups.values()].sort(compareGroups) };
  }

  /** @param {string} key */
  #empty(key) {
    const group = this.#groups.get(key);
    if (!group || group.count === 0) return;
    // A line that a task only passed, as it ran or started, is not worth a row.
    if (group.suspended === 0 && group.history.mean < 2) this.#groups.delete(key);
    else this.#groups.set(key, { ...group, count: 0, running: 0, ready: 0, suspended: 0 });
  }
}
