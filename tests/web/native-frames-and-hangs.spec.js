import { expect, test } from "./support/fixtures.js";
import { GIL_AND_HANGS } from "./support/profiled-service.js";

test("native frames are switched on and off, and dumped", async ({ launch, dashboard, page }) => {
  const service = await launch([], GIL_AND_HANGS);
  await service.run("squeezer");
  await service.post("start?seconds=3000");
  await dashboard.open(service);

  await dashboard.button("Native dump").click();
  await expect(page.getByText(/^Dump of/)).toBeVisible();
  await expect(dashboard.stack.filter({ hasText: /libc\.so[.\d]*$/ })).not.toHaveCount(0);
  await expect(dashboard.thread("MainThread")).toContainText(/main · cpu_and_threads\.py:\d+/);
  await page.keyboard.press("Escape");
  await expect(dashboard.stack.first()).toContainText("cpu_and_threads.py");

  await dashboard.expectNoMatch("deflate");
  await dashboard.native.click();
  await expect(dashboard.native).toBeChecked();
  await dashboard.hover("deflate");
  await expect(dashboard.tooltip).toContainText("Native");
  await expect(page.locator("#tooltip-location")).toHaveText(/^[^:]+$/);
  await expect(dashboard.thread("squeezer")).toContainText(/squeeze · gil_and_hangs\.py:\d+/);

  await dashboard.native.click();
  await expect(dashboard.native).not.toBeChecked();
  expect(await service.curl("status")).toMatchObject({
    native: false,
    stops_at: expect.any(Number),
  });
  await service.post("stop");
  await expect(dashboard.native).toBeDisabled();
});

test("hangs go above blocked loops, with their evidence @slow", async ({ launch, dashboard }) => {
  const service = await launch([], GIL_AND_HANGS);
  await dashboard.open(service);
  await service.run("blocked_loops");
  await expect(dashboard.findings).toContainText([/^Loop blocked/]);
  await service.run("deadlock", "ownerless_deadlock");
  // The hog would keep the GIL from threads that have not reached their second lock.
  await expect(dashboard.findings).toContainText([/^Deadlock/, /^Likely deadlock/]);
  await service.run("hog");
  const finding = (kind) => dashboard.findings.filter({ hasText: new RegExp(`^${kind}`) });
  await expect(dashboard.findings).toHaveText([
    /^Deadlock/,
    /^Likely deadlock/,
    /^Stuckin spin_in_c.*pthread_spin_lock/,
    /^GIL heldin spin_in_c/,
  ]);
  await expect(dashboard.drawer).toContainText("hog holds the GIL");
  await expect(dashboard.drawer).toContainText(/for it, up to .* so far/);

  for (const [kind, wait, member, frame] of [
    ["Deadlock", "payer waits for a lock that auditor holds", "auditor", /audit.*gil_and_hangs/],
    ["Likely deadlock", /canceller may holdThe lock is orders.*Not certain/, "reserver", /reserve.*gil_and_hangs/],
  ]) {
    await dashboard.clickFinding(finding(kind).getByText("ongoing"));
    await expect(dashboard.source.getByRole("list", { name: "Cycle" })).toContainText(wait);
    await expect(dashboard.source.getByRole("list", { name: `Stack of ${member}` })).toHaveText(
      frame,
    );
  }
  await dashboard.page.getByRole("button", { name: /^Show \d+ more/ }).click();
  await expect(dashboard.findings.nth(4)).toContainText("Loop blocked");
});
