// A saved profile, as a source. It has one window, and its lists are of the moment of saving.

import { treeOfProfile } from "../model/call-tree.js";
import { modeNamed, modesOf } from "../model/modes.js";
import { operationOf } from "../model/query.js";
import { ApiError } from "./http-requests.js";

/** @import { SavedProfile, Status, StreamMessage, WireFrame, WireSample } from "../model/api-types.js" */
/** @import { Query } from "../model/query.js" */
/** @import { DataSource } from "../state/data-source.js" */

let lastId = 0;

/** @param {SavedProfile} saved @returns {Status} */
function statusOf({ pid, python, command, hz, lost, capture, ...saved }) {
  const { service, host, tags, liveflame_version } = saved;
  const origin = { pid, python, command, service, host, tags, liveflame_version };
  const notes = { native_note: null, capture_note: null, tasks_note: null };
  // A file has no count of samples, but losses are judged against one.
  const samples = Math.round((saved.sampled ?? saved.to - saved.from) * hz);
  const costs = { samples, cpu_share: 0, memory_bytes: 0, memory_limit_bytes: 0 };
  const stopped = { sampling: false, achieved_hz: 0, stops_at: null, native: false };
  return { ...origin, hz, lost, capture: capture ?? "", ...stopped, ...notes, ...costs };
}

/**
 * The file's lists, as a stream would send them.
 * @param {SavedProfile} saved @param {number | null} pid @returns {StreamMessage}
 */
function snapshotOf(saved, pid) {
  /** @type {Pick<StreamMessage, "frames" | "stacks">} */
  const { frames, stacks } = { frames: [], stacks: [] };
  /** @template {{stack: WireFrame[]}} T @param {T} row */
  const numbered = (row) => {
    let stack = -1;
    for (const frame of row.stack) {
      const id = frames.length;
      frames.push({ ...frame, first_line: undefined, id });
      stacks.push([id, stack, id]);
      stack = id;
    }
    return { ...row, stack };
  };
  /** @template {{pid: number}} T @param {T[] | undefined} rows */
  const chosen = (rows) => (rows ?? []).filter((row) => (pid ?? row.pid) === row.pid);

  const { current, from, to } = saved;
  const threads = chosen(current?.threads).map(({ blocked_by: holder, ...row }) => ({
    ...numbered(row),
    blocked_by: holder && {
      ...numbered(holder),
      taken_at: numbered({ stack: holder.taken_at ? [holder.taken_at] : [] }).stack,
    },
  }));
  const groups = chosen(current?.tasks.groups).map(numbered);
  const rows = chosen(saved.findings).map((row) => ({
    ...numbered(row),
    cycle: row.cycle?.map(numbered),
  }));
  const total =
    (pid === null && current?.tasks.total) || groups.reduce((sum, { count }) => sum + count, 0);
  return {
    ...{ type: "snapshot", seq: 0, from, to, frames, stacks, weights: [], threads, exited: [] },
    tasks: { total, omitted: current?.tasks.omitted ?? 0, gone: [], groups },
    findings: { first: 0, dropped: 0, rows },
    status: { ...statusOf(saved), finding_table: saved.finding_table },
  };
}

/** @param {SavedProfile} saved @param {Query} query @returns {(sample: WireSample) => boolean} */
function filterOf({ threads, labels }, { pid, thread, state, label }) {
  const isThread = threads.map(
    (row) =>
      (pid ?? row.pid) === row.pid && (!thread || (thread.pid === row.pid && thread.id === row.id)),
  );
  const hasLabel = (labels ?? []).map((set) =>
    Object.entries(set).some((pair) => pair.join(":") === label),
  );
  return (sample) => {
    const isLabelled = label === null || hasLabel[sample.labels ?? -1];
    return isThread[sample.thread] && isLabelled && (state === null || sample.state === state);
  };
}

/** @param {SavedProfile} saved as `readProfile` gives it @param {string} name @returns {DataSource} */
export function savedSource(saved, name) {
  const { from, to, sampled } = saved;
  const modes = modesOf(saved);
  return {
    id: ++lastId,
    name,
    key: name && `${name}@${to}`,
    saved,
    isLive: false,
    modes,
    hasFindings: saved.findings !== undefined,
    watch(query, onMessage) {
      onMessage(snapshotOf(saved, query.pid));
      return () => {};
    },
    async profile(query) {
      // A baseline may lack the mode, and then has no weight.
      const mode = modeNamed(modes, query.mode);
      const nested = `nested_${query.mode}`;
      const field = query.nest && saved.modes.includes(nested) ? nested : query.mode;
      // As the service does: an operation's wall time has its awaits too.
      const awaits = field === "wall" && operationOf(query) !== null ? ["awaits"] : [];
      const tree = treeOfProfile(saved, [field, ...awaits], filterOf(saved, query));
      return { tree, from, to, sampled, mode, query };
    },
    timeline: async () => saved.timeline ?? null,
    // They are counted over all processes, so they would not fit one's time.
    operations: async ({ pid }) => ({
      from,
      to,
      operations: (pid === null && saved.operations) || [],
    }),
    processes: async () => saved.processes ?? [],
    memory: async (chosen) =>
      (saved.processes ?? []).flatMap(({ pid, memory }) =>
        memory && (chosen ?? pid) === pid ? { ...memory, pid } : [],
      ),
    tasks: () => Promise.reject(new ApiError(404, "a saved profile has no single tasks")),
    text: async () => ({ text: null, note: "A saved profile holds no source code." }),
  };
}
