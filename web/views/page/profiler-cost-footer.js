// What the profiler costs, and what it has lost.

import { formatBytes, formatCount, formatShare, printable } from "../../base/formatting.js";
import { memo } from "../../base/memo.js";
import { byId, make, setText } from "../../widgets/dom-helpers.js";

/** @import { Store } from "../../state/store.js" */

/** By reason: a title, then what happened and where the time went. @type {Record<string, string[]>} */
const LOSSES = {
  missed_ticks: [
    "The sampler ran late",
    "The machine is probably saturated. The time is on the stacks that were seen.",
  ],
  unreadable: [
    "A stack could not be read",
    "It changed while it was read. The time is under [unsampled].",
  ],
  overdue: [
    "No sample caught a thread",
    "It used CPU between samples. The time is under [unsampled].",
  ],
  no_timer: [
    "A thread got no timer",
    "The kernel refused one, so the thread is read from outside, which is less exact.",
  ],
  buffer_full: [
    "Samples came too fast to store",
    "Try a lower rate. The time is under [unsampled] or [overflow].",
  ],
  truncated: [
    "A stack was over 1,000 frames deep",
    "Both ends are kept, with [truncated] between them.",
  ],
  unwind_failed: [
    "Native frames could not be followed",
    "They were lost before the root, as in code with no unwind tables. The time is on the " +
      "Python frames, with the native ones that were found.",
  ],
  label_limit: [
    "There were too many different labels",
    "The time is on its stacks, with [other] for the value. Use fewer values.",
  ],
  memory_limit: [
    "There was no room for a new stack",
    "The profiler is at its memory limit. The time is under [overflow].",
  ],
};

/** @param {[reason: string, count: number]} loss */
function lossItem([reason, count]) {
  const [title, text] = Object.hasOwn(LOSSES, reason) ? LOSSES[reason] : [printable(reason), ""];
  return make(
    "li",
    "",
    make("strong", "", title),
    make("span", "count", formatCount(count)),
    make("span", "muted", text),
  );
}

/** @param {Store} store */
export function mountCostFooter(store) {
  const button = byId("losses-button");
  const showLosses = memo((/** @type {string} */ json) => {
    const losses = Object.entries(JSON.parse(json)).filter(([, count]) => count > 0);
    const total = losses.reduce((sum, [, count]) => sum + count, 0);
    setText(button, total === 1 ? "1 loss" : `${total ? formatCount(total) : "No"} losses`);
    button.dataset.tone = total ? "warn" : "good";
    byId("loss-list").replaceChildren(...losses.map(lossItem));
    byId("no-losses").hidden = total > 0;
  });

  store.subscribe(({ status, connection, source }) => {
    byId("cost").hidden = !status || connection.kind !== "open"; // old figures would pass for current
    byId("cost").classList.toggle("saved", !source.isLive);
    if (!status) return;
    const { memory_bytes: memory, memory_limit_bytes: limit } = status;
    setText(byId("cost-cpu"), formatShare(status.cpu_share));
    setText(byId("cost-memory"), `${formatBytes(memory)} of ${formatBytes(limit)}`);
    setText(
      byId("cost-rate"),
      `${source.isLive ? `${Math.round(status.achieved_hz)} of ` : ""}${status.hz} Hz`,
    );
    setText(byId("cost-capture"), status.capture || "unknown");
    setText(byId("cost-samples"), formatCount(status.samples));
    showLosses(JSON.stringify(status.lost)); // as text, which is equal when the counts are
  });
}
