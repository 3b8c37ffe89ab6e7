// Keeps the address and the view alike, so that a link, a reload and Back all work.

import { fitQuery } from "../model/query.js";
import { pinnedQuery } from "../state/store.js";
import { fragmentOf, readFragment } from "../state/url-fragment.js";
import { takeToken } from "./access-token.js";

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

  function read() {
    const { source, server } = store.state;
    const view = readFragment(location.hash.slice(1), server);
    if (!source.isLive) view.query = { ...view.query, range: null, call: null };
    view.query = fitQuery(view.query, source.modes);
    store.update({ ...view, frozenAt: null, evidence: null });
    clearTimeout(timer);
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
    if (fragment === pending) return;
    pending = fragment;
    clearTimeout(timer);
    timer = setTimeout(write, SETTLE_MS);
  });
}
