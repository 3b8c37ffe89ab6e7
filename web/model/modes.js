// The modes, as the service or a saved file lists them.

/** @import { Mode, ModeFields } from "./api-types.js" */

/**
 * Files with no table of modes have at most these, so the list never grows.
 * @type {Omit<Mode, "unit" | "aggregation" | "sample_weight">[]}
 */
const FIRST_RELEASE_MODES = [
  { name: "cpu", title: "CPU", noun: "CPU time", source: "threads" },
  { name: "wall", title: "wall", noun: "wall time", source: "threads", has_waits: true },
  { name: "gil", title: "GIL", noun: "GIL time", source: "threads" },
  { name: "tasks", title: "task", noun: "task time", source: "tasks", has_waits: true },
];
const LOWEST_TICK_HZ = 100;

/**
 * The microseconds that one sample stands for, in a file that does not say. CPU timers fire no
 * more often than the kernel's tick, whatever rate was asked for.
 * @param {ModeFields} file
 */
export function sampleWeightOf({ hz, tick_hz: tickHz, cpu_per_sample: measured }) {
  return 1e6 * Math.max(1 / hz, measured || 1 / (tickHz || LOWEST_TICK_HZ));
}

/** Those to choose from: `nested_tasks` is a switch. @param {ModeFields} reply @returns {Mode[]} */
export function modesOf(reply) {
  const common = { unit: "microseconds", aggregation: "sum", sample_weight: sampleWeightOf(reply) };
  const listed = FIRST_RELEASE_MODES.filter(({ name }) => reply.modes?.includes(name));
  const table = reply.mode_table ?? listed.map((mode) => ({ ...mode, ...common }));
  const timers = { period: 1e6 / reply.hz, tick: 1e6 / (reply.tick_hz || LOWEST_TICK_HZ) };
  return table
    .filter(({ name, auxiliary }) => !auxiliary && !name.startsWith("nested_"))
    .map((mode) => (mode.unit === "microseconds" ? { ...mode, timers } : mode));
}

/** Whether it weighs what is there now, as the heap does, and not what has happened. @param {Mode | undefined} mode */
export function isLevel(mode) {
  return mode !== undefined && mode.aggregation !== "sum";
}

/** The one of that name, or else the first. @param {readonly Mode[]} modes @param {string} name */
export function modeNamed(modes, name) {
  return modes.find((mode) => mode.name === name) ?? modes[0];
}
