// What the profiler costs, and what it has lost.

import { formatBytes, formatCount, formatShare, printable } from "../../base/formatting.js";
import { byId, make, makeRows, setText } from "../../widgets/dom-helpers.js";

/** @import { Status } from "../../model/api-types.js" */
/** @import { Store } from "../../state/store.js" */

const MIN_LOSSES = 20;

/**
 * By reason: a title, what to do about it, and the share of the samples from which it could change
 * an answer.
 * @type {Record<string, [title: string, advice: string, share: number]>}
 */
const LOSSES = {
  missed_ticks: [
    "The sampler ran late",
    "The machine is saturated, so short waits may be missed. Choose a longer window, or give the service more CPU.",
    0.5,
  ],
  unreadable: [
    "Stacks could not be read",
    "They changed while they were read, and are under [unsampled]. Try --capture timer or perf.",
    0.05,
  ],
  overdue: [
    "CPU time fell between samples",
    "It is under [unsampled]. Try --capture perf, or a higher --hz.",
    0.05,
  ],
  no_timer: [
    "A thread got no timer",
    "It is read from outside, which is less exact. Raise the limit on pending signals (ulimit -i).",
    0,
  ],
  buffer_full: [
    "Samples came too fast to store",
    "They are under [unsampled] or [overflow]. Lower --hz, or raise --profiler-memory.",
    0.01,
  ],
  truncated: [
    "Stacks were cut",
    "[truncated] stands for the middle of a very deep stack, or for calls too brief to read from outside. Use Inverted to see where they end.",
    0.05,
  ],
  unwind_failed: [
    "Native frames could not be followed",
    "The Python frames are right. Build the library with unwind tables for the rest.",
    0.05,
  ],
  label_limit: [
    "There were too many different labels",
    "Some are merged as [other], so a filter misses them. Use fewer values.",
    0,
  ],
  memory_limit: [
    "There was no room for new stacks",
    "They are under [overflow]. Reset, or raise --profiler-memory.",
    0,
  ],
};

/** The losses that could change an answer come first. @param {Status} status */
function lossesOf({ lost, samples }) {
  return Object.entries(lost)
    .filter(([, count]) => count > 0)
    .map(([reason, count]) => {
      const [title, advice, share] = Object.hasOwn(LOSSES, reason)
        ? LOSSES[reason]
        : [printable(reason), "", 0.01];
      const matters = share === 0 || count >= Math.max(MIN_LOSSES, share * samples);
      return { title, count, matters, text: matters ? advice : "Too few to change an answer." };
    })
    .sort((a, b) => Number(b.matters) - Number(a.matters));
}

class LossRow {
  title = make("strong", "");
  count = make("span", "count");
  text = make("span", "muted");
  element = make("li", "", this.title, this.count, this.text);
}

/** @param {Store} store */
export function mountCostFooter(store) {
  const button = byId("losses-button");
  const showLosses = makeRows(byId("loss-list"), () => new LossRow());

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
    const losses = lossesOf(status);
    const worst = losses.find(({ matters }) => matters);
    setText(button, worst?.title ?? (losses.length > 0 ? "No losses that matter" : "No losses"));
    button.dataset.tone = worst ? "warn" : "good";
    byId("no-losses").hidden = losses.length > 0;
    showLosses(losses, (row, { title, count, text }) => {
      setText(row.title, title);
      setText(row.count, formatCount(count));
      setText(row.text, text);
    });
  });
}
