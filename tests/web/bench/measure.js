// What the benchmarks share.

import { expect } from "@playwright/test";

export function report(name, value, unit, limit) {
  console.log(`${name.padEnd(44)} ${value.toFixed(2).padStart(8)} ${unit} (limit ${limit})`);
  expect.soft(value, name).toBeLessThan(limit);
}

/** Returns a clock of the page's own thread, in milliseconds, which other load does not stretch. */
export async function threadClock(page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  return async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
  };
}

/** Runs in the page: resolves after the frame that first has a profile. */
export function firstProfile() {
  return new Promise((resolve) => {
    const check = () =>
      document.getElementById("total")?.textContent
        ? setTimeout(resolve)
        : requestAnimationFrame(check);
    check();
  });
}
