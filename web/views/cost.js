// What the profiler costs, and what it has lost.

import { formatBytes, formatCount, formatShare } from "../format.js";
import { memo } from "../state/memo.js";
import { LOSSES } from "../words.js";
import { byId, make, setText } from "./dom.js";

/** @import { Store } from "../state/store.js" */

/** @param {[reason: string, count: number]} loss */
function lossItem([reason, count]) {
  const [title, text] = LOSSES.get(reason) ?? [reason, ""];
  return make(
    "li",
    "",
    make("strong", "", title),
    make("span", "count", formatCount(count)),
    make("span", "muted", text),
  );
}

/** @param {Store} store */
export function mountCost(store) {
  const button = byId("losses-button");
  const showLosses = memo((/** @type {string} */ json) => {
    const losses = Object.entries(JSON.parse(json)).filter(([, count]) => count > 0);
    const total = losses.reduce((sum, [, count]) => sum + count, 0);
    setText(button, total === 1 ? "1 loss" : `${total ? formatCount(total) : "No"} losses`);
    button.dataset.tone = total ? "warn" : "good";
    byId("loss-list").replaceChildren(...losses.map(lossItem));
    byId("no-losses").hidden = total > 0;
  });

  store.subscribe(({ status, link, source }) => {
    byId("cost").hidden = !status || link.kind !== "open"; // old figures would pass for current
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
