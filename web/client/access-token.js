// The token: it comes in the address's fragment, or is typed, and is kept for this tab only.

import { tryStorage } from "../base/browser-storage.js";

/** Dashboards behind one proxy share an origin, and so a storage. */
const key = () => `liveflame.token ${location.pathname}`;
const IN_FRAGMENT = /(^#|&)token=([^&]*)/;

let token = "";

/** @param {string} value */
export function setToken(value) {
  token = value.trim();
  tryStorage(() => sessionStorage.setItem(key(), token));
}

/** Takes a token out of the address bar. Returns whether there was one. */
export function takeToken() {
  const text = IN_FRAGMENT.exec(location.hash)?.[2];
  if (text === undefined) {
    token ||= tryStorage(() => sessionStorage.getItem(key())) ?? "";
    return false;
  }
  // A plus is itself, as in a token of base64.
  setToken(new URLSearchParams(`token=${text.replaceAll("+", "%2B")}`).get("token") ?? "");
  const rest = location.hash.replace(IN_FRAGMENT, "").replace(/^[#&]+/, "");
  history.replaceState(null, "", location.pathname + location.search + (rest && `#${rest}`));
  return true;
}

export function hasToken() {
  return token !== "";
}

/** One character a byte, as a header and `btoa` take it. */
function tokenBytes() {
  return String.fromCharCode(...new TextEncoder().encode(token.replace(/\p{Cc}/gu, "")));
}

/** @returns {Record<string, string>} */
export function tokenHeaders() {
  return token ? { Authorization: `Bearer ${tokenBytes()}` } : {};
}

/** A browser's WebSocket can send no header of its own. */
export function streamProtocols() {
  const encoded = btoa(tokenBytes()).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return token ? ["liveflame.v1", `liveflame.token.${encoded}`] : ["liveflame.v1"];
}
