// What the page holds, as a saved profile. It outlasts the run that it came from.

import { filtersOf } from "./http-requests.js";

/** @import { SavedProfile, WireOperations, WireSample } from "../model/api-types.js" */
/** @import { CallTree } from "../model/call-tree.js" */
/** @import { Frame } from "../model/frame.js" */
/** @import { Thread } from "../model/thread.js" */
/** @import { Recording, State } from "../state/store.js" */

/** @param {Frame} frame */
function wireOf({ wire, firstLine }) {
  return { ...wire, id: undefined, first_line: firstLine };
}

/** A file has an operation as a label, and not as a frame. @param {CallTree} tree @param {string} mode */
function samplesOf(tree, mode) {
  /** @type {Pick<SavedProfile, "frames" | "stacks" | "samples"> & {labels: Record<string, string>[]}} */
  const saved = { frames: [], stacks: [], samples: [], labels: [] };
  /** @template K @param {Map<K, number>} indexes @param {K} key @param {() => number} append gives the new length */
  function indexIn(indexes, key, append) {
    if (!indexes.has(key)) indexes.set(key, append() - 1);
    return indexes.get(key) ?? -1;
  }
  const [frames, stacks, labels] = [new Map(), new Map(), new Map()];
  for (const node of tree.weighted()) {
    /** @type {WireSample} */
    const sample = { stack: -1, thread: 0, labels: -1, [mode]: Math.round(node.self) };
    for (const frame of node.path()) {
      if (frame.kind === "operation") {
        const operation = frame.wire.function;
        sample.labels = indexIn(labels, frame, () => saved.labels.push({ operation }));
        continue;
      }
      const at = indexIn(frames, frame, () => saved.frames.push(wireOf(frame)));
      const parent = sample.stack;
      sample.stack = indexIn(stacks, `${parent} ${at}`, () => saved.stacks.push([parent, at]));
    }
    saved.samples.push(sample);
  }
  return saved;
}

/** @param {State} state */
function listsOf({ findings, threads, tasks, processes, memory, timeline }) {
  /** @template {{stack: Frame[]}} T @param {T} row */
  const withWires = (row) => ({ ...row, stack: row.stack.map(wireOf) });
  const byKey = new Map(threads.map((thread) => [thread.key, thread]));
  /** @param {NonNullable<Thread["blockedBy"]>} holder */
  const holderOf = ({ key, pid, id, name, lock, takenAt }) => ({
    ...withWires({ pid, id, name, lock, stack: byKey.get(key)?.leaf.path() ?? [] }),
    taken_at: takenAt ? wireOf(takenAt) : null,
  });
  const groups = tasks.groups.filter(({ count }) => count > 0);
  return {
    finding_table: findings.kinds,
    findings: findings.rows.map(({ wire, stack, cycle }) =>
      withWires({ ...wire, stack, cycle: wire.cycle && cycle.map(withWires) }),
    ),
    processes: processes.map((row) => ({
      ...row,
      memory: memory?.find(({ pid }) => pid === row.pid),
    })),
    timeline: timeline ?? undefined,
    current: {
      threads: threads.map(({ pid, id, name, state, holdsGil, since, leaf, blockedBy }) => ({
        ...withWires({ pid, id, name, state, holds_gil: holdsGil, since, stack: leaf.path() }),
        blocked_by: blockedBy && holderOf(blockedBy),
      })),
      tasks: {
        total: tasks.total,
        omitted: tasks.omitted,
        groups: groups.map(({ id, pid, kind, count, running, ready, suspended, since, stack }) =>
          withWires({ id, pid, kind, count, running, ready, suspended, since, stack }),
        ),
      },
    },
  };
}

/**
 * It has the one mode, and does not tell the threads apart.
 * @param {State} state @param {Recording} recording @param {WireOperations | null} operations
 * @returns {SavedProfile}
 */
export function pageProfileOf(state, { tree, from, to, sampled, query, mode }, operations) {
  const { pid = 0, python = "", command = "", hz = 1, lost = {}, ...status } = { ...state.status };
  const { service, host, tags, liveflame_version, capture } = status;
  const filters = Object.entries(filtersOf(query)).filter(([, value]) => (value ?? null) !== null);
  return {
    ...{ format: "liveflame.profile", version: 1, lines: true, nest: query.nest, resolution: 0 },
    ...{ pid, python, command, hz, lost, capture, service, host, tags, liveflame_version },
    ...{ modes: [mode.name], mode_table: [mode], from, to, sampled },
    filters: Object.fromEntries(filters),
    threads: [{ pid: query.pid ?? pid, id: 0, name: "all threads" }],
    ...samplesOf(tree, mode.name),
    operations: operations?.operations,
    ...listsOf(state),
  };
}
