// The strips across the top: why the page is not moving, or why it may mislead.

import { refusalOf } from "../../actions/open-saved-file.js";
import { formatClock, formatShare, printable } from "../../base/formatting.js";
import { displayedOf } from "../../state/displayed-profile.js";
import { byId, make, makeNotice, noticeOf } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Connection, State, Store } from "../../state/store.js" */
/** @import { Notice } from "../../widgets/dom-helpers.js" */

/** The share of the CPU time, and the microseconds, from which [unsampled] gets a banner. */
const MUCH_UNSAMPLED = { share: 0.2, weight: 500e3 };

/** @type {Partial<Record<Connection["kind"], [title: string, advice: string]>>} */
const CONNECTION_FAULTS = {
  lost: [
    "The service cannot be reached",
    "Check that it is running, and your tunnel if you use one. Export saves what is on this page.",
  ],
  silent: ["The service is not answering", "It may be suspended, or the network may have stalled."],
  blocked: [
    "The live stream will not open",
    "The service answers, but not over WebSocket. Close other liveflame tabs, or check that your proxy passes WebSockets.",
  ],
};

/** @param {Connection} connection */
export function connectionNotice({ kind, reason }) {
  if (kind === "refused") return noticeOf("The service refused this browser", reason);
  const fault = CONNECTION_FAULTS[kind];
  return fault ? noticeOf(fault[0], `${fault[1]} This page keeps trying.`) : null;
}

/** @param {State} state @param {Actions} actions */
function stoppedNotice({ source, status, recording, connection }, actions) {
  const isStopped = source.isLive && connection.kind === "open" && !status?.sampling;
  if (!isStopped || !recording?.tree.root.total) return null;
  const text = "This is what was recorded before. The threads and tasks are still current.";
  return noticeOf("Sampling is stopped", text, "Start sampling", actions.toggleSampling);
}

/** @param {State} state @returns {Notice | null} */
function unsampledNotice(state) {
  const profile = displayedOf(state)?.profile;
  if (profile?.query.mode !== "cpu" || !state.status) return null;
  const { root } = profile.tree;
  const weight =
    root.children.find(({ frame }) => frame.kind === "marker" && frame.name === "[unsampled]")
      ?.total ?? 0;
  if (weight < MUCH_UNSAMPLED.weight || weight < MUCH_UNSAMPLED.share * root.total) return null;
  const { capture, native } = state.status;
  const tries = [
    !native && "Threads that run no Python need native frames.",
    capture === "read"
      ? "Stacks that change fast need --capture timer or perf."
      : capture !== "perf" && "Work that wakes at fixed times needs --capture perf.",
    "Very short threads need a higher --hz.",
  ];
  const title = `${formatShare(weight / root.total)} of the CPU time is [unsampled]`;
  return { title, text: tries.filter(Boolean).join(" ") };
}

/** @param {State} state @param {Actions} actions */
function restartNotice({ restartedAt, source, baseline }, actions) {
  if (restartedAt === null) return null;
  let text = "It has nothing from before that.";
  if (!source.isLive) text += " This view is kept from the run before, and Export saves it.";
  if (baseline && !baseline.source.isLive) text += " The baseline is kept.";
  return noticeOf(
    `The service restarted at ${formatClock(restartedAt)}`,
    text,
    "Dismiss",
    actions.dismissRestart,
  );
}

/** A file that was saved with a filter must not pass for the whole service. @param {State} state */
function filteredFileNotice({ source, baseline }) {
  for (const file of [source, baseline?.source]) {
    const filters = Object.entries(file?.saved?.filters ?? {}).map((pair) => pair.join(" "));
    if (filters.length === 0) continue;
    const title = `${file === source ? "This profile" : "The baseline"} is a part of the service`;
    return noticeOf(title, printable(`It was saved with only ${filters.join(", ")}.`));
  }
  return null;
}

/** Returns the way to fill a new banner. @param {string} tone @param {string} role */
function addBanner(tone, role) {
  const banner = byId("banners").appendChild(make("div", "banner"));
  Object.assign(banner, { role, hidden: true }).dataset.tone = tone;
  return makeNotice(banner);
}

/** For an exported page whose profile cannot be read. @param {unknown} error */
export function showRefusal(error) {
  addBanner("bad", "alert")(noticeOf(refusalOf("The profile in this page", error)));
  document.body.classList.add("refused");
}

/** @param {Store} store @param {Actions} actions */
export function mountBanners(store, actions) {
  /** @param {string} title @param {string | null | undefined} text */
  const note = (title, text) => (text ? noticeOf(title, text) : null);
  /** @type {[tone: string, role: string, notice: (state: State) => Notice | null][]} */
  const banners = [
    // With no profile, the connection's notice takes the graph's place.
    ["bad", "alert", ({ recording, connection }) => recording && connectionNotice(connection)],
    [
      "bad",
      "alert",
      ({ error }) => (error ? noticeOf(error, "", "Dismiss", actions.dismissError) : null),
    ],
    ["warn", "status", (state) => restartNotice(state, actions)],
    ["info", "note", filteredFileNotice],
    ["info", "status", (state) => stoppedNotice(state, actions)],
    ["warn", "note", ({ status }) => note("Sampling is less exact here", status?.capture_note)],
    ["warn", "note", ({ status }) => note("Some features are off", status?.layout_note)],
    [
      "warn",
      "note",
      ({ status }) => note("Some operations are not found", status?.integration_notes?.join(" ")),
    ],
    ["warn", "note", ({ status }) => note("Memory is not fully sampled", status?.heap_note)],
    ["warn", "note", unsampledNotice],
    ["warn", "note", ({ status }) => note("Native frames are missing", status?.native_note)],
  ];
  for (const [tone, role, notice] of banners) {
    const show = addBanner(tone, role);
    store.subscribe((state) => show(notice(state)));
  }
}
