// The files that this tab has opened, so that Back finds them again. The latest two, which a
// comparison needs, also outlast a reload if they fit in the tab's storage.

import { tryStorage } from "../base/browser-storage.js";
import { printable } from "../base/formatting.js";
import { readFile, readProfile } from "./saved-file-parser.js";
import { savedSource } from "./saved-file-source.js";

/** @import { SavedProfile } from "../model/api-types.js" */
/** @import { DataSource } from "../state/data-source.js" */

const MAX_PARSED = 4;
const MAX_STORED_BYTES = 5e6;
const SLOTS = ["liveflame.file.0", "liveflame.file.1"];

/** By key. A File is a handle, but a parsed profile is large, so only the latest stay. @type {Map<string, File>} */
const files = new Map();
/** @type {Map<string, DataSource>} */
const parsed = new Map();

/** @param {DataSource} source */
function store({ key, name, saved }) {
  const [latest, earlier] = SLOTS;
  const displaced = sessionStorage.getItem(latest);
  for (const slot of SLOTS) sessionStorage.removeItem(slot);
  sessionStorage.setItem(latest, JSON.stringify([key, name, JSON.stringify(saved)]));
  if (displaced) sessionStorage.setItem(earlier, displaced);
}

/** @param {string} wanted a key */
function storedFile(wanted) {
  const entries = SLOTS.map((slot) => JSON.parse(sessionStorage.getItem(slot) ?? "[]"));
  const [, name, text] = entries.find(([key]) => key === wanted) ?? [];
  return text ? remember(readProfile(text), new File([text], name)) : undefined;
}

/** @param {SavedProfile} saved @param {File} file which holds it */
function remember(saved, file) {
  const source = savedSource(saved, printable(file.name));
  files.set(source.key, file);
  parsed.set(source.key, source);
  for (const key of [...parsed.keys()].slice(0, -MAX_PARSED)) parsed.delete(key);
  return source;
}

/** @param {SavedProfile} saved @param {File} file */
function add(saved, file) {
  const source = remember(saved, file);
  if (file.size < MAX_STORED_BYTES) tryStorage(() => store(source));
  return source;
}

/** @param {File} file */
export async function openFile(file) {
  return add(await readFile(file), file);
}

/** For a profile that the page has made. @param {SavedProfile} saved @param {string} name */
export function keepAsFile(saved, name) {
  return add(saved, new File([JSON.stringify(saved)], name));
}

/** Undefined if another tab opened it, or it has changed on disk since. @param {string | null} key */
export async function reopenFile(key) {
  if (key === null || parsed.has(key)) return parsed.get(key ?? "");
  const file = files.get(key);
  if (file) return openFile(file).catch(() => undefined);
  return tryStorage(() => storedFile(key)) ?? undefined;
}
