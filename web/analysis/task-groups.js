// The stream's groups of tasks, with the history of each one's count. That outlives a
// snapshot, so a change of view does not forget a leak.

import { keyOf } from "../model/thread.js";
import { blameOf } from "./blamed-frame.js";
import { Trend } from "./growth-trend.js";

/** @import { StreamMessage, WireGroup } from "../model/api-types.js" */
/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Blame } from "./blamed-frame.js" */

/**
 * @typedef {Omit<WireGroup<unknown>, "stack"> & {stack: Frame[], blame: Blame}} TaskGroup
 * @typedef {TaskGroup & {key: string, history: GroupHistory}} TrackedTaskGroup
 * @typedef {{stack: Frame[], blame: Blame, count: number, until: number}} IdleTaskGroup `until` is
 *   Infinity while the group is still idle
 */

/**
 * @typedef {object} Tasks
 * @property {number} total
 * @property {number} omitted
 * @property {TrackedTaskGroup[]} groups growing ones first, then the largest; some may be empty now
 * @property {IdleTaskGroup[]} idle the idle groups, and the large ones that were idle when they ended
 */

/** @type {Tasks} */
export const NO_TASKS = { total: 0, omitted: 0, groups: [], idle: [] };

const MIN_IDLE_SECONDS = 5;
/** A busy service's groups empty and fill all the time. Their rows stay, to be read and chosen. */
const LINGER_SECONDS = 10;
/** The weight of each message in a moving average. */
const SMOOTHING = 0.08;
const MAX_IDLE_TURNOVER = 0.2;
const MAX_ENDED_IDLE_GROUPS = 100;
export const LARGE_GROUP_TASKS = 100;

/** One group's counts over time. */
class GroupHistory {
  trend = new Trend();
  /** When it last had a task. */
  seen = 0;
  /** About how many tasks have left it in the last seconds. */
  left = 0;
  /** Whether a task has ever been seen to leave it. */
  hasTurnover = false;
  /** How often and how far it has risen if it has never fallen, in how many seconds. */
  streak = { steps: 0, rise: 0, seconds: 0 };
  #count = 0;
  #at = 0;

  /** @param {number} mean its count, smoothed so that the rows seldom change places */
  constructor(mean) {
    this.mean = mean;
  }

  /** @param {number} now @param {number} count */
  add(now, count) {
    if (count > 0) this.seen = now;
    this.mean += (count - this.mean) * SMOOTHING;
    this.left = this.left * (1 - SMOOTHING) + Math.max(0, this.#count - count);
    const rise = count - this.#count;
    if (rise < 0) this.hasTurnover = true;
    const { steps, rise: risen, seconds } = this.streak;
    const longer = {
      steps: steps + Number(rise > 0),
      rise: risen + rise,
      seconds: seconds + now - this.#at,
    };
    this.streak = this.hasTurnover || this.#at === 0 ? { steps: 0, rise: 0, seconds: 0 } : longer;
    this.#count = count;
    this.#at = now;
    this.trend.add(now, count);
  }
}

/**
 * `since` is the oldest task's, and one that is stuck must not hide the many that pass through.
 * @param {TrackedTaskGroup} group @param {number} now
 */
function isIdle({ count, running, since, history }, now) {
  const isStill = running === 0 && history.left < count * MAX_IDLE_TURNOVER;
  return isStill && now - since >= MIN_IDLE_SECONDS;
}

/** @param {TrackedTaskGroup} a @param {TrackedTaskGroup} b */
function compareGroups({ history: a }, { history: b }) {
  const growingFirst = Number(b.trend.growth !== null) - Number(a.trend.growth !== null);
  return growingFirst || Math.round(b.mean) - Math.round(a.mean);
}

export class TaskGroupTracker {
  /** In order of arrival, which settles ties. @type {Map<string, TrackedTaskGroup>} */
  #groups = new Map();
  /** Their time is in the graph for long after they have gone. @type {Map<string, IdleTaskGroup>} */
  #endedIdleGroups = new Map();

  /** @param {StreamMessage} message @param {CallTree} tree which has its stacks @returns {Tasks} */
  apply({ type, tasks, to: now }, tree) {
    const isSnapshot = type === "snapshot";
    const gone = isSnapshot ? [...this.#groups.keys()] : tasks.gone.map(keyOf);
    for (const key of gone) this.#empty(key, now);
    for (const row of tasks.groups) {
      const key = keyOf(row);
      const stack = tree.stack(row.stack).path();
      const history =
        this.#groups.get(key)?.history ?? new GroupHistory(isSnapshot ? row.count : 0);
      this.#groups.set(key, { ...row, key, stack, blame: blameOf(stack), history });
      this.#endedIdleGroups.delete(key);
    }
    for (const [key, { history, count }] of this.#groups) {
      history.add(now, count);
      if (now - history.seen > LINGER_SECONDS) this.#groups.delete(key);
    }
    for (const key of [...this.#endedIdleGroups.keys()].slice(0, -MAX_ENDED_IDLE_GROUPS)) {
      this.#endedIdleGroups.delete(key);
    }

    const groups = [...this.#groups.values()].sort(compareGroups);
    const idle = groups
      .filter((group) => isIdle(group, now))
      .map(({ stack, blame, count }) => ({ stack, blame, count, until: Infinity }));
    const { total, omitted } = tasks;
    return { total, omitted, groups, idle: [...idle, ...this.#endedIdleGroups.values()] };
  }

  /** @param {string} key @param {number} now */
  #empty(key, now) {
    const group = this.#groups.get(key);
    if (!group || group.count === 0) return;
    const { stack, blame, count, suspended } = group;
    if (count >= LARGE_GROUP_TASKS && isIdle(group, now)) {
      this.#endedIdleGroups.set(key, { stack, blame, count, until: now });
    }
    // A line that a task only passed, as it ran or started, is not worth a row.
    if (suspended === 0 && group.history.mean < 2) this.#groups.delete(key);
    else this.#groups.set(key, { ...group, count: 0, running: 0, ready: 0, suspended: 0 });
  }
}
