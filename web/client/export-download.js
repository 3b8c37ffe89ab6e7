// What is on view, in the formats of other tools.

import { hasToken } from "./access-token.js";
import { parametersOf, selectionOf, send, url } from "./http-requests.js";

/** @import { State } from "../state/store.js" */

export const FORMATS = [
  {
    format: "html",
    ending: ".html",
    title: "Offline page",
    text: "This viewer in one file, with every mode",
  },
  {
    format: "json",
    ending: ".json",
    title: "JSON profile",
    text: "Every mode, to open or compare later",
  },
  {
    format: "pprof",
    ending: ".pb.gz",
    title: "pprof",
    text: "For go tool pprof, Pyroscope and Parca",
  },
  {
    format: "speedscope",
    ending: ".speedscope.json",
    title: "speedscope",
    text: "One profile a thread",
  },
  {
    format: "folded",
    ending: ".folded",
    title: "Folded stacks",
    text: "For other flame graph tools",
  },
  { format: "text", ending: ".txt", title: "Text report", text: "For a terminal or a chat" },
];

/** @typedef {(typeof FORMATS)[number]} ExportFormat */

/** @param {ExportFormat} format @param {State} state */
export function exportOf({ format, ending }, { query, lines, status }) {
  const isWhole = format === "json" || format === "html";
  const parameters = isWhole
    ? { format, mode: format === "json" ? "all" : null, ...selectionOf(query) }
    : { format, ...parametersOf(query), lines: lines || null };
  return {
    target: new URL(url("profile", parameters), document.baseURI).href,
    name: `liveflame-${status?.pid}${isWhole ? "" : `-${query.mode}`}${ending}`,
  };
}

/** It names the token by a variable, so that it can be pasted anywhere. @param {ExportFormat} format @param {State} state */
export function curlOf(format, state) {
  const { target, name } = exportOf(format, state);
  const header = hasToken() ? ' -H "Authorization: Bearer $LIVEFLAME_TOKEN"' : "";
  const globbing = target.includes("[") ? "g" : ""; // an IPv6 address
  return `curl -fsS${globbing}${header} -o ${name} '${target.replaceAll("'", "%27")}'`;
}

/** A link cannot carry the token, so the page fetches the file. @param {ExportFormat} format @param {State} state */
export async function download(format, state) {
  const { target, name } = exportOf(format, state);
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(await (await send("GET", target)).blob());
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60000);
}
