// Reads a saved profile, and checks all that the page will rely on. A file comes from anywhere.

import { modesOf } from "../model/modes.js";

/** @import { SavedProfile } from "../model/api-types.js" */
/** @typedef {(value: any) => string | false} FieldCheck gives the path to what is wrong, and what is expected */

const VERSION = 1;
const EMBEDDED = /<script type="application\/json" id="profile">([^<]*)<\/script>/;

/** Its message goes on from the file's name. */
export class FileError extends Error {}

/** @param {string} due @param {(value: any) => boolean} test @returns {FieldCheck} */
const is = (due, test) => (value) => !test(value) && ` should be ${due}`;
const text = is("text", (value) => typeof value === "string");
const amount = is("a number, 0 or more", (value) => Number.isFinite(value) && value >= 0);
const time = is("a Unix time", (value) => !amount(value) && value < 1e11);
const record = is("an object", (value) => Object(value) === value && !Array.isArray(value));

/** @param {FieldCheck} check @returns {FieldCheck} */
const optional = (check) => (value) => value !== undefined && value !== null && check(value);

/** @param {number} least @param {number} end */
function index(least, end) {
  const due = `an index from ${least} to ${end - 1}`;
  return is(due, (value) => Number.isInteger(value) && value >= least && value < end);
}

/** @param {(item: any, at: number) => string | false} check @returns {FieldCheck} */
const list = (check) => (items) => {
  if (!Array.isArray(items)) return " should be a list";
  for (let at = 0; at < items.length; at++) {
    const fault = check(items[at], at);
    if (fault) return `[${at}]${fault}`;
  }
  return false;
};

/** @param {Record<string, FieldCheck>} fields @returns {FieldCheck} */
function object(fields) {
  const entries = Object.entries(fields);
  return (value) => {
    if (record(value)) return record(value);
    for (const [name, check] of entries) {
      const fault = check(value[name]);
      if (fault) return `.${name}${value[name] === undefined ? " is missing" : fault}`;
    }
    return false;
  };
}

/** @param {FieldCheck} check of every value @returns {FieldCheck} */
const table = (check) => (value) =>
  record(value) || object(Object.fromEntries(Object.keys(value).map((key) => [key, check])))(value);

const LIST_FRAME = {
  function: text,
  file: text,
  line: amount,
  module: optional(text),
  context: optional(text),
};
const stack = list(object(LIST_FRAME));
const WHO = { pid: amount, id: amount };
const SPAN = { start: time, seconds: amount };

const HOLDER = object({
  ...WHO,
  name: text,
  lock: optional(text),
  taken_at: optional(object(LIST_FRAME)),
  stack,
});
const MEMORY = object({
  rss: amount,
  peak_rss: amount,
  kinds: list(object({ name: text, title: text, bytes: amount })),
});

const HEAD = object({
  modes: list(text),
  mode_table: optional(
    list(
      object({
        name: text,
        title: text,
        noun: text,
        unit: text,
        description: optional(text),
        sample_weight: amount,
      }),
    ),
  ),
  finding_table: optional(list(object({ name: text, title: text, hang_rank: amount }))),
  tick_hz: optional(amount),
  cpu_per_sample: optional(amount),
  from: time,
  to: time,
  pid: amount,
  python: text,
  command: text,
  service: optional(text),
  host: optional(text),
  liveflame_version: optional(text),
  tags: optional(table(text)),
  filters: optional(record),
  sampled: optional(amount),
  capture: optional(text),
  hz: is("a rate above 0", (value) => !amount(value) && value > 0),
  lost: table(amount),
  threads: list(object({ ...WHO, name: text })),
  frames: list(object({ ...LIST_FRAME, first_line: amount })),
  stacks: list(() => false),
  labels: optional(list(table(text))),
  processes: optional(
    list(
      object({
        pid: amount,
        command: text,
        started: time,
        ended: optional(time),
        cpu: amount,
        memory: optional(MEMORY),
      }),
    ),
  ),
  operations: optional(
    list(
      object({
        name: text,
        count: amount,
        p50: amount,
        p99: amount,
        cpu: amount,
        slowest: list(object({ ...WHO, ...SPAN, trace_id: optional(text) })),
        queries: optional(list(object({ text, count: amount, seconds: amount }))),
      }),
    ),
  ),
  findings: optional(
    list(
      object({
        ...WHO,
        ...SPAN,
        kind: text,
        summary: text,
        stack,
        operation: optional(text),
        figure: optional(text),
        group: optional(text),
        cycle: optional(
          list(
            object({
              name: text,
              waits_for: text,
              stack,
              lock: optional(text),
              taken_at: optional(text),
            }),
          ),
        ),
      }),
    ),
  ),
  timeline: optional(
    object({ from: time, to: time, edges: list(time), series: table(list(optional(amount))) }),
  ),
  current: optional(
    object({
      threads: list(
        object({
          ...WHO,
          name: text,
          state: text,
          since: time,
          stack,
          blocked_by: optional(HOLDER),
        }),
      ),
      tasks: object({
        total: amount,
        groups: list(object({ ...WHO, count: amount, since: time, stack })),
      }),
    }),
  ),
});

/** What refers to other parts. @param {SavedProfile} saved which has passed HEAD */
function body(saved) {
  const { frames, stacks, threads, labels, modes, from, timeline } = saved;
  const names = [...modes, ...modesOf(saved).map(({ name }) => name)];
  const frame = index(0, frames.length);
  const columns = Math.max(0, (timeline?.edges.length ?? 0) - 1);
  return object({
    modes: is("a list with a known mode", () => modesOf(saved).length > 0),
    to: is("no earlier than from", (to) => to >= from),
    stacks: list((pair, at) => {
      if (!Array.isArray(pair)) return " should be a list";
      const isEarlier = Number.isInteger(pair[0]) && pair[0] >= -1 && pair[0] < at;
      return isEarlier
        ? frame(pair[1]) && `[1]${frame(pair[1])}`
        : "[0] should be an earlier stack, or -1";
    }),
    samples: list(
      object({
        stack: index(-1, stacks.length),
        thread: index(0, threads.length),
        labels: optional(index(-1, labels?.length ?? 0)),
        ...Object.fromEntries(names.map((name) => [name, optional(amount)])),
      }),
    ),
    timeline: optional(
      object({ series: table(is(`${columns} long`, ({ length }) => length === columns)) }),
    ),
  });
}

/** @param {string} content @returns {any} */
function parse(content) {
  if (!content.trim()) throw new FileError("is empty");
  try {
    return JSON.parse(EMBEDDED.exec(content)?.[1] ?? content);
  } catch (error) {
    const start = content.trimStart().slice(0, 4096);
    if (/^[{[]\s*["{]/.test(start)) {
      const cause = error instanceof Error ? error.message : "";
      throw new FileError(`is cut short or damaged: it is not whole JSON (${cause})`);
    }
    if (/^.*\(.*\) \d+\r?$/m.test(start))
      throw new FileError("holds folded stacks. Export format=json instead");
    throw new FileError("is not a liveflame profile: it is not JSON");
  }
}

/** @param {string} content of a JSON profile, or of a page that holds one @returns {SavedProfile} */
export function readProfile(content) {
  const saved = parse(content);
  if (saved?.format !== "liveflame.profile") {
    if (String(saved?.$schema).includes("speedscope")) {
      throw new FileError("is for speedscope. Export format=json instead");
    }
    if (typeof saved?.error?.message === "string") {
      throw new FileError(`holds an error instead of a profile: ${saved.error.message}`);
    }
    throw new FileError('is not a liveflame profile: it has no "format": "liveflame.profile"');
  }
  if (saved.version > VERSION) {
    throw new FileError(`is of version ${saved.version}, and needs a newer liveflame`);
  }
  const fault =
    saved.version === VERSION ? HEAD(saved) || body(saved)(saved) : ".version should be 1";
  if (fault) throw new FileError(`is damaged: ${fault.slice(1)}`);
  return saved;
}

/** @param {Blob} file */
export async function readFile(file) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  if (first === 0x1f && second === 0x8b) {
    throw new FileError("is gzipped, as a pprof file is. Unpack it, or export format=json instead");
  }
  // PowerShell's `>` writes UTF-16.
  const encoding = { 0xfffe: "utf-16le", 0xfeff: "utf-16be" }[first * 256 + second] ?? "utf-8";
  return readProfile(new TextDecoder(encoding).decode(await file.arrayBuffer()));
}
