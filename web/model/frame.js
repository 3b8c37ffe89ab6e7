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
 * @property {string} shortFile from its package on
 * @property {number} line
 * @property {number} firstLine
 * @property {FrameKind} kind
 */

/** @type {Frame} */
export const ROOT_FRAME = { ...makeFrame({ function: "all", file: "", line: 0 }), kind: "root" };

/** Stands for the stacks that have none of the user's code, while libraries are merged. */
export const LIBRARIES_FRAME = makeFrame({ function: "[libraries]", file: "", line: 0 });

const STANDARD_LIBRARY =
  /^<frozen |\/lib(?:64)?\/python\d+(?:\.\d+t?|\.zip)\/(?!(?:.*\/)?(?:site|dist)-packages\/)/;

/** The service says what is the user's own. The rest differ in colour only. @param {WireFrame} wire @returns {FrameKind} */
function kindOf({ file, native, own }) {
  if (native) return "native";
  if (file === "") return "marker";
  return own ? "own" : STANDARD_LIBRARY.test(file) ? "stdlib" : "library";
}

/**
 * The part of a path that its module's name covers. tests/rule_vectors.json holds this to the
 * server's rule.
 * @param {{file: string, module?: string}} frame
 */
export function shortFileOf({ file, module }) {
  let start = file.lastIndexOf("/");
  let folders = (module?.split(".").length ?? 1) - Number(!file.endsWith("/__init__.py"));
  for (; folders > 0 && start > 0; folders--) start = file.lastIndexOf("/", start - 1);
  return file.slice(folders > 0 ? 0 : start + 1);
}

/** @param {WireFrame} wire @returns {Frame} */
export function makeFrame(wire) {
  const firstLine = wire.first_line ?? 0;
  const functionKey = `${firstLine} ${wire.file}\0${wire.function}`;
  const [name, module] = [wire.function, wire.module ?? ""].map(printable);
  const shortFile = printable(shortFileOf(wire));
  return {
    functionKey,
    key: `${wire.line} ${functionKey}`,
    identity: `${module || shortFile}:${name}`,
    name,
    module,
    path: wire.file,
    file: printable(wire.file),
    line: wire.line,
    firstLine,
    kind: kindOf(wire),
    shortFile,
  };
}

/** Equal for the same line, also in a list's stack, which has no first lines. @param {Frame} frame */
export function lineKeyOf({ identity, line }) {
  return `${identity}:${line}`;
}

/** Not a marker, the root or a native frame: so it has source. @param {Frame} frame */
export function isPython({ kind }) {
  return kind === "own" || kind === "library" || kind === "stdlib";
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
