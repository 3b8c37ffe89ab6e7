// What is on view, in the formats of other tools.

import { activeQuery } from "../state/store.js";
import { hasToken } from "./access-token.js";
import { parametersOf, selectionOf, send, url } from "./http-requests.js";

/** @import { ExportFormat } from "../model/api-types.js" */
/** @import { State } from "../state/store.js" */

/** @param {ExportFormat} format @param {State} state */
export function exportOf({ name: format, extension, all_modes: hasAllModes }, state) {
  const { lines, status } = state;
  const query = activeQuery(state);
  const what = hasAllModes
    ? { mode: "all", ...selectionOf(query) }
    : { ...parametersOf(query), lines: lines || null };
  return {
    target: new URL(url("profile", { format, ...what }), document.baseURI).href,
    name: `liveflame-${status?.pid}${hasAllModes ? "" : `-${query.mode}`}${extension}`,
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
