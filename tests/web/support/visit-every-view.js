// Every view of the page, in turn, on a service with findings, tasks, operations and workers.

import { expect } from "@playwright/test";

export const ALL_FAULTS = "hot,blocked-loop,slow-await,deadlock,task-leak,regression";

/** Calls `visit` with the name of each view while it is shown. */
export async function visitEveryView(dashboard, visit) {
  const { page } = dashboard;
  const stop = async (name, proof) => {
    await expect(proof.first()).toBeVisible({ timeout: 80_000 });
    await page.mouse.move(0, 0);
    await dashboard.drawn();
    await visit(name);
  };
  const keys = async (...names) => {
    await page.getByRole("heading", { name: "liveflame", exact: true }).click();
    await dashboard.press(...names);
  };

  await dashboard.reveal(dashboard.finding("Deadlock"));
  await stop("graph", dashboard.tasks);
  await keys("!", "Enter");
  await stop("evidence", dashboard.sourceLine);
  await keys("t", "2", "w");
  await stop("threads", dashboard.lanes);
  await keys("Shift+L", "1", "v", "o", "Enter");
  await stop("table", dashboard.calls);
  await keys("Escape", "i", "m", "k");
  await stop("inverted", dashboard.workers);
  await keys("i", "m", "h", "Enter");
  await expect(dashboard.sourceLine).toBeVisible();
  await dashboard.button("Callers").click();
  await stop("callers", page.getByRole("button", { name: "Callers and callees of" }));
  await keys("o", "Escape", "m", "c");
  await stop("comparison", dashboard.heavyLinesPanel.filter({ hasText: "What grew" }));
  await keys("v");
  await stop("changes", dashboard.button("Self change"));
  await keys("v", "c", "r", "m", "4", "a", "e");
  await stop("exports", page.getByText("curl"));
  await dashboard.press("Escape", "?");
  await stop("keys", page.getByText("Along the row"));
  await dashboard.press("Escape");
}
