// The server's routes. Every URL is relative, so the page works under a proxy's path prefix.

import { tokenHeaders } from "./token.js";

/** @import { PageQuery } from "../state/outline.js" */
/** @import { Query, State } from "../state/store.js" */
/** @import { Status, WireDump, WireLanes, WireProfile, WireTasks } from "./wire.js" */
/** @typedef {Record<string, string | number | boolean | undefined>} Parameters */

const STATUS_TIMEOUT_MS = 3000;
const REQUEST_TIMEOUT_MS = 30000;
const MOST_LANES = 50;

/** The server answered, and said no. */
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

/** @param {string} route @param {Parameters} [parameters] */
function url(route, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== undefined) query.set(name, String(value));
  }
  return `api/v1/${route}?${query}`.replace(/\?$/, "");
}

/** @param {string} method @param {string} target @param {number} [timeout] */
async function request(method, target, timeout = REQUEST_TIMEOUT_MS) {
  const signal = AbortSignal.timeout(timeout);
  const response = await fetch(target, { method, signal, headers: tokenHeaders(), cache: "no-store" });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => null); // a proxy's error is not JSON
  throw new ApiError(response.status, body?.error?.message ?? `HTTP status ${response.status}`);
}

/**
 * @param {Pick<Query, "last" | "thread">} query @param {number | null} frozenAt
 * @returns {Parameters}
 */
function selection({ last, thread }, frozenAt) {
  if (frozenAt === null) return { thread: thread?.id, last: last ?? undefined };
  const from = last === null ? undefined : (frozenAt - last).toFixed(6);
  return { thread: thread?.id, from, to: frozenAt.toFixed(6) };
}

/** @param {Query} query @param {number | null} frozenAt @returns {Parameters} */
function view(query, frozenAt) {
  const { mode, lines } = query;
  const nest = (mode === "tasks" && query.nest) || undefined;
  return { mode, lines, nest, state: query.state ?? undefined, ...selection(query, frozenAt) };
}

/** @returns {Promise<Status>} */
export function getStatus() {
  return request("GET", url("status"), STATUS_TIMEOUT_MS);
}

/**
 * @param {"start" | "stop" | "reset"} name @param {Parameters} [parameters]
 * @returns {Promise<Status>}
 */
export function sendCommand(name, parameters) {
  return request("POST", url(name, parameters));
}

/**
 * @param {Pick<Query, "last" | "thread">} query @param {number | null} frozenAt
 * @returns {Promise<WireLanes>}
 */
export function getLanes(query, frozenAt) {
  const window = selection(query, frozenAt);
  // With no start, this route would give the last minute.
  const all = query.last === null ? { from: 0 } : {};
  return request("GET", url("lanes", { ...window, ...all, limit: MOST_LANES }));
}

/** @returns {Promise<WireDump>} */
export function getDump() {
  return request("GET", url("threads", { native: true }));
}

/** @param {Query} query @param {number} frozenAt @returns {Promise<WireProfile>} */
export function getProfile(query, frozenAt) {
  return request("GET", url("profile", view(query, frozenAt)));
}

/** @param {PageQuery} query @returns {Promise<WireTasks>} */
export function getTasks(query) {
  return request("GET", url("tasks", query));
}

/** @param {"json" | "folded"} format @param {State} state */
export function downloadUrl(format, { query, frozenAt }) {
  if (format === "folded") return url("profile", { format, ...view(query, frozenAt) });
  const state = query.state ?? undefined;
  return url("profile", { mode: "all", state, ...selection(query, frozenAt) });
}

/** @param {Query} query */
export function streamUrl(query) {
  const target = new URL(url("stream", view(query, null)), document.baseURI);
  target.protocol = target.protocol.replace("http", "ws");
  return target.href;
}
