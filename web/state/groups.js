// The stream's groups of tasks, with what the page has learnt by watching them. That outlives a
// snapshot, so a change of view does not forget a leak.

import { placeOf } from "./place.js";
import { Trend } from "./trend.js";

/** @import { Message, WireGroup } from "../client/wire.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Place } from "./place.js" */
/** @import { Tree } from "./tree.js" */

/**
 * @typedef {Omit<WireGroup<unknown>, "stack"> & {stack: Frame[], place: Place}} Group
 * @typedef {Group & {key: string, history: History}} WatchedGroup
 * @typedef {{stack: Frame[], place: Place, count: number, until: number}} Parked `until` is
 *   Infinity while they still are
 */

/**
 * @typedef {object} Tasks
 * @property {number} total
 * @property {number} omitted
 * @property {WatchedGroup[]} groups growing ones first, then the largest; some may be empty now
 * @property {Parked[]} parked the groups that are, and crowds that were when they ended
 */

/** @type {Tasks} */
export const NO_TASKS = { total: 0, omitted: 0, groups: [], parked: [] };

const PARKED_SECONDS = 5;
/** A busy service's groups empty and fill all the time. Their rows stay, to be read and chosen. */
const LINGER_SECONDS = 10;
/** The weight of each message in a moving average. */
const SMOOTHING = 0.08;
const MOST_PARKED_TURNOVER = 0.2;
const MOST_ENDED_CROWDS = 100;
export const SMALLEST_CROWD = 100;

/** What is known of one group's past. */
class History {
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
    const { streak } = this;
    if (this.hasTurnover || this.#at === 0) this.streak = { steps: 0, rise: 0, seconds: 0 };
    else
      this.streak = {
        steps: streak.steps + Number(rise > 0),
        rise: streak.rise + rise,
        seconds: streak.seconds + now - this.#at,
      };
    this.#count = count;
    this.#at = now;
    this.trend.add(now, count);
  }
}

/** @param {{pid: number, id: number}} group */
function keyOf({ pid, id }) {
  return `${pid}-${id}`;
}

/**
 * `since` is the oldest task's, and one that is stuck must not hide the many that pass through.
 * @param {WatchedGroup} group @param {number} now
 */
function isParked({ count, running, since, history }, now) {
  const isStill = running === 0 && history.left < count * MOST_PARKED_TURNOVER;
  return isStill && now - since >= PARKED_SECONDS;
}

/** @param {WatchedGroup} a @param {WatchedGroup} b */
function compareGroups({ history: a }, { history: b }) {
  const growingFirst = Number(b.trend.growth !== null) - Number(a.trend.growth !== null);
  return growingFirst || Math.round(b.mean) - Math.round(a.mean);
}

export class GroupWatch {
  /** In order of arrival, which settles ties. @type {Map<string, WatchedGroup>} */
  #groups = new Map();
  /** Their time is in the graph for long after they have gone. @type {Map<string, Parked>} */
  #endedCrowds = new Map();

  /** @param {Message} message @param {Tree} tree which has its stacks @returns {Tasks} */
  apply({ type, tasks, to: now }, tree) {
    const isSnapshot = type === "snapshot";
    const gone = isSnapshot ? [...this.#groups.keys()] : tasks.gone.map(keyOf);
    for (const key of gone) this.#empty(key, now);
    for (const row of tasks.groups) {
      const key = keyOf(row);
      const stack = tree.stack(row.stack).path();
      const history = this.#groups.get(key)?.history ?? new History(isSnapshot ? row.count : 0);
      this.#groups.set(key, { ...row, key, stack, place: placeOf(stack), history });
      this.#endedCrowds.delete(key);
    }
    for (const [key, { history, count }] of this.#groups) {
      history.add(now, count);
      if (now - history.seen > LINGER_SECONDS) this.#groups.delete(key);
    }
    for (const key of [...this.#endedCrowds.keys()].slice(0, -MOST_ENDED_CROWDS)) {
      this.#endedCrowds.delete(key);
    }

    const groups = [...this.#groups.values()].sort(compareGroups);
    const parked = groups
      .filter((group) => isParked(group, now))
      .map(({ stack, place, count }) => ({ stack, place, count, until: Infinity }));
    const { total, omitted } = tasks;
    return { total, omitted, groups, parked: [...parked, ...this.#endedCrowds.values()] };
  }

  /** @param {string} key @param {number} now */
  #empty(key, now) {
    const group = this.#groups.get(key);
    if (!group || group.count === 0) return;
    const { stack, place, count, suspended } = group;
    if (count >= SMALLEST_CROWD && isParked(group, now)) {
      this.#endedCrowds.set(key, { stack, place, count, until: now });
    }
    // A place that a task only passed, as it ran or started, is not worth a row.
    if (suspended === 0 && group.history.mean < 2) this.#groups.delete(key);
    else this.#groups.set(key, { ...group, count: 0, running: 0, ready: 0, suspended: 0 });
  }
}
