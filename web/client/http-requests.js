// The service's routes. Every URL is relative, so the page works under a proxy's path prefix.

import { traceIdIn } from "../model/query.js";
import { tokenHeaders } from "./access-token.js";

/** @import { Status, WireDump, WireLanes } from "../model/api-types.js" */
/** @import { Query } from "../model/query.js" */
/** @typedef {Record<string, string | number | boolean | null | undefined>} RequestParameters */

const STATUS_TIMEOUT_MS = 3000;
const REQUEST_TIMEOUT_MS = 30000;
const MAX_LANES = 50;

/** The source answered with an error. */
export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof ApiError ? error.message : "the service did not answer";
}

/** @param {string} route @param {RequestParameters} [parameters] */
export function url(route, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== undefined && value !== null) query.set(name, String(value));
  }
  return `api/v1/${route}?${query}`.replace(/\?$/, "");
}

/** @param {string} method @param {string} target @param {number} [timeout] */
export async function send(method, target, timeout = REQUEST_TIMEOUT_MS) {
  const signal = AbortSignal.timeout(timeout);
  const response = await fetch(target, {
    method,
    signal,
    headers: tokenHeaders(),
    cache: "no-store",
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null); // a proxy's error is not JSON
  throw new ApiError(response.status, body?.error?.message ?? `HTTP status ${response.status}`);
}

/** @param {string} route @param {RequestParameters} [parameters] @param {number} [timeout] */
export async function get(route, parameters, timeout) {
  return (await send("GET", url(route, parameters), timeout)).json();
}

/** @param {Pick<Query, "last" | "range">} query @returns {RequestParameters} */
export function windowOf({ last, range }) {
  return range ? { from: range.from.toFixed(3), to: range.to.toFixed(3) } : { last };
}

/** @param {Query} query @returns {RequestParameters} */
export function filtersOf({ pid, thread, state, label, call }) {
  const rest = { thread: thread?.id, state };
  if (!call) return { pid, label, ...rest };
  return traceIdIn(call.id)
    ? { trace_id: call.id, pid, ...rest }
    : { operation_id: call.id, ...rest };
}

/** The window and the filters. @param {Query} query @returns {RequestParameters} */
export function selectionOf(query) {
  return { ...(!query.call && windowOf(query)), ...filtersOf(query) };
}

/** @param {Query} query @returns {RequestParameters} */
export function parametersOf(query) {
  return { mode: query.mode, nest: query.nest || null, ...selectionOf(query) };
}

/** @returns {Promise<Status>} */
export function getStatus() {
  return get("status", {}, STATUS_TIMEOUT_MS);
}

/**
 * @param {"start" | "stop" | "reset"} name @param {RequestParameters} [parameters]
 * @returns {Promise<Status>}
 */
export async function sendCommand(name, parameters) {
  return (await send("POST", url(name, parameters))).json();
}

/** @param {Query} query @returns {Promise<WireLanes>} */
export function getLanes(query) {
  const { last, range, pid, thread } = query;
  // With no start, this route would give the last minute.
  const window = last === null && !range ? { from: 0 } : windowOf(query);
  return get("lanes", { ...window, pid, thread: thread?.id, limit: MAX_LANES });
}

/** @param {number | null} pid @returns {Promise<WireDump>} */
export function getDump(pid) {
  return get("threads", { native: true, pid });
}
