// What is shown, in the formats of other tools.

import { activeQuery } from "../state/store.js";
import { hasToken } from "./access-token.js";
import { parametersOf, selectionOf, send, url } from "./http-requests.js";
import { pageProfileOf } from "./page-profile.js";

/** @import { ExportFormat } from "../model/api-types.js" */
/** @import { State } from "../state/store.js" */

/** The service and the end of the window, in UTC. @param {State} state @param {string} ending */
export function fileNameOf({ status, recording, now }, ending) {
  const service = (status?.service || String(status?.pid)).replace(/[^\w.]+/g, "-").slice(0, 48);
  const date = new Date((recording?.to ?? now) * 1000).toISOString().slice(0, 19);
  return `liveflame-${service}-${date.replace(/[-:]/g, "").replace("T", "-")}${ending}`;
}

/** @param {ExportFormat} format @param {State} state */
function exportOf({ name: format, extension, all_modes: hasAllModes }, state) {
  const { lines } = state;
  const query = activeQuery(state);
  const what = hasAllModes
    ? { mode: "all", ...selectionOf(query) }
    : { ...parametersOf(query), lines: lines || null };
  return {
    target: new URL(url("profile", { format, ...what }), document.baseURI).href,
    name: fileNameOf(state, hasAllModes ? extension : `-${query.mode}${extension}`),
  };
}

/** It names the token by a variable, so that it can be pasted anywhere. @param {ExportFormat} format @param {State} state */
export function curlOf(format, state) {
  const { target, name } = exportOf(format, state);
  const header = hasToken() ? ' -H "Authorization: Bearer $LIVEFLAME_TOKEN"' : "";
  const globbing = target.includes("[") ? "g" : ""; // an IPv6 address
  return `curl -fsS${globbing}${header} -o ${name} '${target.replaceAll("'", "%27")}'`;
}

/** @param {Blob} content @param {string} name */
function save(content, name) {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(content);
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60000);
}

/** A link cannot carry the token, so the page fetches the file. @param {ExportFormat} format @param {State} state */
export async function download(format, state) {
  const { target, name } = exportOf(format, state);
  save(await (await send("GET", target)).blob(), name);
}

/** Saves what the page holds, and needs no service. @param {State} state */
export function savePage(state) {
  const { source, recording, operations } = state;
  const saved = source.saved ?? (recording && pageProfileOf(state, recording, operations));
  if (saved) save(new Blob([JSON.stringify(saved)]), fileNameOf(state, ".json"));
}
