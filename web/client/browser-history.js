// Keeps the address and the options alike, so that a link, a reload and Back all work.

import { printable } from "../base/formatting.js";
import { fitQuery } from "../model/query.js";
import { NO_SOURCE_DATA, pinnedQuery } from "../state/store.js";
import { filesInFragment, fragmentOf, readFragment } from "../state/url-fragment.js";
import { takeToken } from "./access-token.js";
import { reopenFile } from "./opened-files.js";

/** @import { State, Store } from "../state/store.js" */

/** Browsers limit how often the address may change, and a held key is one step back. */
const SETTLE_MS = 250;

/** @param {string} fragment */
function addressOf(fragment) {
  return location.href.replace(/#.*/, "") + (fragment && `#${fragment}`);
}

/** A link for someone else, who would see another `last` window. @param {State} state */
export function linkTo(state) {
  return addressOf(fragmentOf({ ...state, query: pinnedQuery(state) }));
}

/** @param {Store} store @param {() => void} onToken */
export function followAddress(store, onToken) {
  let written = "";
  let pending = "";
  let timer = 0;

  let isReading = false;
  const home = store.state.source;

  async function read() {
    const fragment = location.hash.slice(1);
    const keys = filesInFragment(fragment);
    clearTimeout(timer);
    isReading = true;
    // Without a file this does not wait, so the first request is already for the right options.
    const files = keys.some(Boolean) ? await Promise.all(keys.map(reopenFile)) : [];
    if (fragment !== location.hash.slice(1)) return;
    isReading = false;
    const source = files[0] ?? home;
    const options = readFragment(fragment, store.state.server, files[1]);
    if (!source.isLive) options.query = { ...options.query, range: null, call: null };
    options.query = fitQuery(options.query, source.modes);
    const missing = keys.find((key, at) => key && !files[at])?.replace(/@[^@]*$/, "");
    const { baseline, before } = store.state;
    const isSameBaseline = baseline?.source === options.baseline?.source;
    store.update({
      ...(source !== store.state.source && NO_SOURCE_DATA),
      ...options,
      ...{ source, frozenAt: null, evidence: null, before: isSameBaseline ? before : null },
      error: missing ? `This view needs the file ${printable(missing)}. Open it again.` : null,
    });
    written = pending = fragmentOf(store.state);
  }

  function write() {
    const unsearched = (/** @type {string} */ text) => text.replace(/&?search=.*/, "");
    const address = addressOf(pending);
    if (unsearched(pending) === unsearched(written)) history.replaceState(null, "", address);
    else history.pushState(null, "", address);
    written = pending;
  }

  takeToken();
  read();
  addEventListener("hashchange", () => {
    if (takeToken()) onToken();
    read();
  });
  store.subscribe((state) => {
    const fragment = fragmentOf(state);
    if (isReading || fragment === pending) return;
    pending = fragment;
    clearTimeout(timer);
    timer = setTimeout(write, SETTLE_MS);
  });
}
