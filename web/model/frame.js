// A frame as the page shows it: printable, with a short location, and sorted into a kind.

import { printable } from "../base/formatting.js";

/** @import { WireFrame } from "./api-types.js" */
/** @typedef {"own" | "library" | "stdlib" | "native" | "marker" | "root"} FrameKind */

/**
 * @typedef {object} Frame
 * @property {string} functionKey equal for every line of one function, in any tree
 * @property {string} key equal for the same frame, in any tree
 * @property {string} identity equal for one function in any run, wherever its file has moved
 * @property {string} name
 * @property {string} module
 * @property {string} path exactly as the service has it
 * @property {string} file the same, to be shown
 * @property {string} shortFile from its package on, or the last part of the path
 * @property {number} line
 * @property {number} firstLine
 * @property {FrameKind} kind
 */

/** @type {Frame} */
export const ROOT_FRAME = {
  functionKey: "",
  key: "",
  identity: "",
  name: "all",
  module: "",
  path: "",
  file: "",
  shortFile: "",
  line: 0,
  firstLine: 0,
  kind: "root",
};

/** Stands for the stacks that have none of the user's code, while libraries are folded. @type {Frame} */
export const LIBRARIES_FRAME = {
  ...ROOT_FRAME,
  functionKey: "[libraries]",
  key: "[libraries]",
  identity: ":[libraries]",
  name: "[libraries]",
  kind: "marker",
};

/**
 * The service says what is the user's own; these tell the rest apart. The first match wins. Its group is the short form of the path.
 * @type {[RegExp, FrameKind][]}
 */
const ORIGINS = [
  [/^.*\/(?:site|dist)-packages\/(.+)$/, "library"],
  [/^.*\/lib(?:64)?\/python\d+(?:\.\d+t?|\.zip)\/(.+)$/, "stdlib"],
  [/^(<frozen .*>)$/, "stdlib"],
];

/** @param {string} file @param {WireFrame} wire @returns {{kind: FrameKind, shortFile: string}} */
function originOf(file, { native, own }) {
  const base = file.slice(file.lastIndexOf("/") + 1);
  if (native) return { kind: "native", shortFile: base };
  if (file === "") return { kind: "marker", shortFile: "" };
  if (own) return { kind: "own", shortFile: base };
  for (const [pattern, kind] of ORIGINS) {
    const match = pattern.exec(file);
    if (match) return { kind, shortFile: match[1] };
  }
  return { kind: own === false ? "library" : "own", shortFile: base };
}

/** @param {WireFrame} wire @returns {Frame} */
export function makeFrame(wire) {
  const file = printable(wire.file);
  const functionKey = JSON.stringify([wire.function, wire.file, wire.first_line]);
  const [name, module] = [wire.function, wire.module ?? ""].map(printable);
  const { kind, shortFile } = originOf(file, wire);
  return {
    functionKey,
    key: functionKey + wire.line,
    identity: `${module || shortFile}:${name}`,
    name,
    module,
    path: wire.file,
    file,
    line: wire.line,
    firstLine: wire.first_line,
    kind,
    shortFile,
  };
}

/** Equal for the same line, also in a list's stack, which has no first lines. @param {Frame} frame */
export function lineKeyOf({ identity, line }) {
  return `${identity}:${line}`;
}

/** @param {Frame} frame */
export function hasSource({ path, kind }) {
  return path !== "" && kind !== "native";
}

/**
 * `file:line`, without the line if it is unknown.
 * @param {Frame} frame @param {string} [file]
 */
export function locationOf(frame, file = frame.shortFile) {
  return frame.line > 0 && file ? `${file}:${frame.line}` : file;
}

/**
 * The part of a name that says most: without its class, or a C++ symbol's scope and types.
 * @param {string} name @param {FrameKind} kind
 */
export function briefName(name, kind) {
  if (kind !== "native") return name.slice(name.lastIndexOf(".") + 1);
  let depth = 0;
  let bare = "";
  for (const glyph of name.replace(/\boperator\b.*/, "operator")) {
    if ("<([".includes(glyph)) depth++;
    else if (">)]".includes(glyph)) depth--;
    else if (depth === 0) bare += glyph;
  }
  return bare.split("::").at(-1)?.trim() || name;
}

/** @param {string} a @param {string} b */
function compareText(a, b) {
  return a < b ? -1 : Number(a > b);
}

/**
 * The order of siblings. It ignores weight, so frames keep their place as the data moves.
 * @param {Frame} a @param {Frame} b
 */
export function compareFrames(a, b) {
  return (
    Number(a.kind === "marker") - Number(b.kind === "marker") ||
    compareText(a.name, b.name) ||
    compareText(a.file, b.file) ||
    a.line - b.line ||
    compareText(a.key, b.key)
  );
}
