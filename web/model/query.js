// Which samples are wanted: a mode, a window and filters.

import { modeNamed } from "./modes.js";

/** @import { Mode } from "./api-types.js" */
/** @import { ThreadIdentity } from "./thread.js" */

/**
 * @typedef {{from: number, to: number}} TimeRange in Unix seconds
 * @typedef {{id: string, name: string, isOngoing: boolean}} OperationCall one call of an
 *   operation, or by its id a trace
 */

/**
 * @typedef {object} Query
 * @property {string} mode
 * @property {boolean} nest only in a mode of tasks
 * @property {number | null} last seconds; null for all that is kept
 * @property {TimeRange | null} range a window in the past, in place of `last`
 * @property {number | null} pid
 * @property {ThreadIdentity | null} thread
 * @property {string | null} state of the threads, in the modes that weigh their time
 * @property {string | null} label as `key:value`
 * @property {OperationCall | null} call in place of the window
 */

/** @type {Query} */
export const DEFAULT_QUERY = {
  mode: "cpu",
  nest: false,
  last: 60,
  range: null,
  pid: null,
  thread: null,
  state: null,
  label: null,
  call: null,
};

export const NO_FILTERS = { pid: null, thread: null, state: null, label: null, call: null };

const OPERATION = "operation:";

/** @param {string} name */
export function operationLabel(name) {
  return OPERATION + name;
}

/** The operation that the query is filtered by, or null. @param {Query} query */
export function operationOf({ label }) {
  return label?.startsWith(OPERATION) ? label.slice(OPERATION.length) : null;
}

/** The trace that a text names, by its id or by a `traceparent` header; else null. @param {string} text */
export function traceIdIn(text) {
  return (
    /^(?:\d\d-)?([\da-f]{32})(?:-[\da-f]{16}-\d\d)?$/i.exec(text.trim())?.[1].toLowerCase() ?? null
  );
}

/** Whether it keeps only some of the threads' time. @param {Query} query */
export function isNarrowed({ thread, state }) {
  return thread !== null || state !== null;
}

/** Equal for the queries that have the same answer. @param {Query} query */
export function queryKey({ mode, nest, last, range, pid, thread, state, label, call }) {
  const window = call?.id ?? range ?? last;
  return JSON.stringify([mode, nest, window, pid, thread?.key, state, label]);
}

/**
 * The nearest query that a source with these modes accepts.
 * @param {Query} query @param {readonly Mode[]} modes empty until the service has listed them
 * @returns {Query}
 */
export function fitQuery(query, modes) {
  if (modes.length === 0) return query;
  const { name, source } = modeNamed(modes, query.mode);
  const hasState = source === "threads" || source === "contention";
  return {
    ...query,
    mode: name,
    nest: query.nest && source === "tasks",
    state: hasState ? query.state : null,
  };
}

/** @param {{start: number, seconds: number}} event @param {TimeRange} range */
export function overlaps({ start, seconds }, { from, to }) {
  return start <= to && start + seconds >= from;
}

/** The seconds of a window in which sampling was on; never 0. @param {TimeRange & {sampled?: number}} window */
export function sampledSecondsOf(window) {
  return window.sampled || secondsOf(window);
}

/** In seconds, and never 0. @param {TimeRange} range */
export function secondsOf({ from, to }) {
  return Math.max(1e-6, to - from);
}
