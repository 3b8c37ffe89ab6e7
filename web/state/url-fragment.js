// The options as a URL's fragment, and back. Defaults are left out, and bad values are ignored.

import { printable } from "../base/formatting.js";
import { DEFAULT_QUERY, traceIdIn } from "../model/query.js";
import { STATES, threadIdentity } from "../model/thread.js";
import { DEFAULT_OPTIONS, PANES } from "./store.js";

/** @import { Query, TimeRange } from "../model/query.js" */
/** @import { DataSource } from "./data-source.js" */
/** @import { SourceLine, State } from "./store.js" */
/** @typedef {Record<string, string | number | boolean | null | undefined>} FragmentFields */

/** @param {TimeRange | null} range */
function rangeText(range) {
  return range && `${range.from.toFixed(3)}-${range.to.toFixed(3)}`.replaceAll(".000", "");
}

/** @param {SourceLine | null} sourceLine */
function sourceLineText(sourceLine) {
  return sourceLine && `${sourceLine.path}:${sourceLine.line}`;
}

/** @param {Query} query @param {string} prefix @returns {FragmentFields} */
function selectionFields({ range, pid, thread, state, label, call }, prefix) {
  const who = thread && `${thread.key}:${thread.name}`;
  const fields = { window: rangeText(range), pid, thread: who, state, label, call: call?.id };
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [prefix + name, value]));
}

/** @param {Pick<State, keyof typeof DEFAULT_OPTIONS> & {source?: DataSource}} state @returns {FragmentFields} */
function fieldsOf({ query, baseline, focus, sort, span, ...state }) {
  return {
    file: state.source?.key || null,
    mode: query.mode,
    nest: query.nest,
    last: query.last ?? "all",
    ...selectionFields(query, ""),
    view: state.shape,
    lines: state.lines,
    own: state.ownOnly,
    idle: !state.hidesIdle,
    startup: !state.hidesStartUp,
    fold: state.foldsTrunk,
    operations: state.byOperation,
    through: sourceLineText(state.lineFilter),
    focus: focus && `${focus.identity}:${focus.firstLine}`,
    sort: (sort.isReversed ? "-" : "") + sort.column,
    "before.file": baseline?.source.key || null,
    ...(baseline && selectionFields(baseline.query, "before.")),
    per: state.per,
    timeline: typeof span === "number" ? span : rangeText(span),
    list: state.chosenPane,
    lanes: state.lanesOpen,
    source: sourceLineText(state.sourceLine),
    finding: state.openFinding,
    zoom: state.zoom.map(({ name, line }) => `${name}:${line}`).join("\n"),
    search: state.search,
  };
}

/** @param {State} state */
export function fragmentOf(state) {
  const defaults = fieldsOf(DEFAULT_OPTIONS);
  const changed = Object.entries(fieldsOf(state))
    .filter(([name, value]) => (value ?? null) !== (defaults[name] ?? null))
    .map(([name, value]) => [name, String(value)]);
  return String(new URLSearchParams(changed)).replace(/%(?:2F|3A)/g, decodeURIComponent);
}

/** @param {string | null} text @returns {TimeRange | null} */
function readRange(text) {
  const [from, to] = (text ?? "").split("-").map(Number);
  return from >= 0 && to > from && Number.isFinite(to) ? { from, to } : null;
}

/** @param {string | null} text */
function readPositive(text) {
  return /^[1-9]\d{0,8}$/.test(text ?? "") ? Number(text) : null;
}

/** @param {string | null} text @returns {[string, number] | null} */
function readNumbered(text) {
  const match = /^(.+):(\d+)$/s.exec(text ?? "");
  return match && [match[1], Number(match[2])];
}

/** @param {string | null} text @returns {SourceLine | null} */
function readSourceLine(text) {
  const parts = readNumbered(text);
  return parts && { path: parts[0], line: parts[1] };
}

/** @template {string} T @param {string | null} text @param {readonly T[]} choices */
function oneOf(text, choices) {
  return choices.find((choice) => choice === text);
}

/** @param {(name: string) => string | null} get */
function readSelection(get) {
  const thread = /^(\d+)-(\d+):(.*)$/s.exec(get("thread") ?? "");
  const id = traceIdIn(get("call") ?? "") ?? /^\d+$/.exec(get("call") ?? "")?.[0];
  return {
    range: readRange(get("window")),
    pid: readPositive(get("pid")),
    thread: thread && threadIdentity({ pid: +thread[1], id: +thread[2], name: thread[3] }),
    state: oneOf(get("state"), STATES) ?? null,
    label: get("label")?.includes(":") ? get("label") : null,
    call: id ? { id, name: "", isOngoing: false } : null,
  };
}

/** The keys of the files that a fragment names: the one that is shown, and the baseline. @param {string} fragment */
export function filesInFragment(fragment) {
  const fields = new URLSearchParams(fragment);
  return [fields.get("file"), fields.get("before.file")];
}

/**
 * @param {string} fragment @param {DataSource | null} server
 * @param {DataSource} [baselineFile] if it names one that is still to be had
 * @returns {typeof DEFAULT_OPTIONS}
 */
export function readFragment(fragment, server, baselineFile) {
  const fields = new URLSearchParams(fragment);
  const get = (/** @type {string} */ name) => fields.get(name);
  const isOn = (/** @type {string} */ name) => get(name) === "true";

  /** @type {Query} */
  const query = {
    mode: get("mode") ?? DEFAULT_QUERY.mode,
    nest: isOn("nest"),
    last: get("last") === "all" ? null : (readPositive(get("last")) ?? DEFAULT_QUERY.last),
    ...readSelection(get),
  };

  const before = { ...query, ...readSelection((name) => get(`before.${name}`)) };
  const isOfServer = !fields.has("before.file") && (before.range || before.call);
  const baselineSource = isOfServer ? server : baselineFile;
  const focus = readNumbered(get("focus"));
  const column = get("sort")?.replace(/^-/, "") ?? null;
  const steps = (get("zoom") ?? "").split("\n").map(readNumbered);
  return {
    query,
    shape: oneOf(get("view"), ["inverted", "table"]) ?? "graph",
    lines: isOn("lines"),
    ownOnly: isOn("own"),
    hidesIdle: !isOn("idle"),
    hidesStartUp: !isOn("startup"),
    foldsTrunk: get("fold") !== "false",
    byOperation: get("operations") !== "false",
    lineFilter: readSourceLine(get("through")),
    focus: focus && { identity: printable(focus[0]), firstLine: focus[1] },
    sort: {
      column: oneOf(column, ["name", "total", "before", "after"]) ?? "self",
      isReversed: get("sort")?.startsWith("-") ?? false,
    },
    baseline: baselineSource ? { source: baselineSource, query: before } : null,
    per: get("per") === "operation" ? "operation" : "second",
    span: readRange(get("timeline")) ?? readPositive(get("timeline")) ?? DEFAULT_OPTIONS.span,
    chosenPane: oneOf(get("list"), PANES) ?? null,
    lanesOpen: fields.has("lanes") ? isOn("lanes") : null,
    sourceLine: readSourceLine(get("source")),
    openFinding: /^\d+-\d+$/.exec(get("finding") ?? "")?.[0] ?? null,
    zoom: steps.flatMap((step) => (step ? { name: printable(step[0]), line: step[1] } : [])),
    search: get("search") ?? "",
  };
}
