// A frame as the page shows it: printable, with a short location, and sorted into a kind.

import { printable } from "../base/formatting.js";

/** @import { WireFrame } from "./api-types.js" */
/** @typedef {"own" | "library" | "stdlib" | "native" | "marker" | "operation" | "query" | "root"} FrameKind */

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
 * @property {string} context what it stands for if not a call: "operation", "class", "template",
 *   "query" or "import"
 * @property {WireFrame} wire as it came, to be saved again
 */

/** @type {Frame} */
export const ROOT_FRAME = { ...makeFrame({ function: "all", file: "", line: 0 }), kind: "root" };

/** Stands for the stacks that have none of the user's code, while libraries are merged. */
export const LIBRARIES_FRAME = makeFrame({ function: "[libraries]", file: "", line: 0 });

const STANDARD_LIBRARY =
  /^<frozen |\/lib(?:64)?\/python\d+(?:\.\d+t?|\.zip)\/(?!(?:.*\/)?(?:site|dist)-packages\/)/;

/** The service says what is the user's own. The rest differ in colour only. @param {WireFrame} wire @returns {FrameKind} */
function kindOf({ file, native, own, context }) {
  if (native) return "native";
  if (context === "operation" || context === "query") return context;
  if (file === "" && !context) return "marker";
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
  const context = wire.context ?? "";
  const functionKey = `${firstLine} ${wire.file || context}\0${wire.function}`;
  const [name, module] = [wire.function, wire.module ?? ""].map(printable);
  const shortFile = printable(shortFileOf(wire));
  return {
    functionKey,
    key: `${wire.line} ${functionKey}`,
    identity: `${module || shortFile || context}:${name}`,
    name,
    module,
    path: wire.file,
    file: printable(wire.file),
    line: wire.line,
    firstLine,
    kind: kindOf(wire),
    shortFile,
    context,
    wire,
  };
}

/** The frame that leads the stacks of an operation. @param {string} name @returns {WireFrame} */
export function operationFrame(name) {
  return { function: name, file: "", line: 0, context: "operation" };
}

/** Equal for one line of one function, also in the stacks of lists, which lack `firstLine`. @param {Frame} frame */
export function codeLineOf({ identity, line }) {
  return `${identity}:${line}`;
}

/** Whether it has source, as a marker, the root or a native frame has not. @param {Frame} frame */
export function isPython({ kind, path }) {
  return (kind === "own" || kind === "library" || kind === "stdlib") && path !== "";
}

/** Before Python 3.13 a class does not know its line, so the file's text must tell. @param {Frame} frame @param {string[] | null | undefined} text */
export function lineInText({ context, name, line }, text) {
  if (line > 0 || context !== "class" || !text) return line;
  const bare = name.slice(name.lastIndexOf(".") + 1);
  return 1 + text.findIndex((each) => /^\s*class\s+([^\s(:[]+)/.exec(each)?.[1] === bare);
}

/**
 * `file:line`, without the line if it is unknown.
 * @param {Frame} frame @param {string} [file]
 */
export function locationOf(frame, file = frame.shortFile) {
  return frame.line > 0 && file ? `${file}:${frame.line}` : file;
}

/** The name, and on a second line the location with its whole path. @param {Frame} frame */
export function fullNameOf(frame) {
  return `${frame.name}\n${locationOf(frame, frame.file)}`;
}

/**
 * The part of a name that says most: without its class, or a C++ symbol's scope and types.
 * @param {Pick<Frame, "name" | "kind" | "context">} frame
 */
export function briefName({ name, kind, context }) {
  if (context) return name;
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

/** Whether it is a comprehension or a lambda. tests/rule_vectors.json holds this to the server's rule. @param {Pick<Frame, "name">} frame */
export function isInline({ name }) {
  return /<(?:genexpr|listcomp|setcomp|dictcomp|lambda)>$/.test(name);
}

/** The function that has a comprehension or a lambda; any other name stays. @param {string} name */
export function outerNameOf(name) {
  return name.replace(/(?:\.<locals>|\.<(?:genexpr|lambda|\w+comp)>)+$/, "");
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
    Number(b.kind === "operation") - Number(a.kind === "operation") ||
    Number(a.kind === "marker") - Number(b.kind === "marker") ||
    compareText(a.name, b.name) ||
    compareText(a.file, b.file) ||
    a.line - b.line ||
    compareText(a.key, b.key)
  );
}
