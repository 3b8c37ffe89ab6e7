// A view keeps its numbers and its filters, and never shows a lack of data as good news.

import { readFile } from "node:fs/promises";
import { expect, test } from "./support/fixtures.js";
import { OPERATIONS } from "./support/profiled-service.js";
import { fileOf } from "./support/synthetic-profile.js";

test("after Stop the window stays on the last samples, also after a reload", async ({
  launch,
  dashboard,
}) => {
  const service = await launch();
  await service.run("deliver");
  await service.post("stop");
  await dashboard.open(service, "last=2");
  for (let second = 0; second < 3; second++) await service.nextSecond();
  expect((await service.curl("profile?last=2")).samples).toEqual([]);
  expect(await dashboard.share("deliver")).toBeGreaterThan(0);
  const [total, bounds] = [
    await dashboard.total.textContent(),
    await dashboard.bounds.textContent(),
  ];
  await dashboard.page.reload();
  await expect(dashboard.bounds).toHaveText(bounds);
  await expect(dashboard.total).toHaveText(total);

  await service.post("start");
  await expect(dashboard.bounds).not.toHaveText(bounds);
  await dashboard.expectNoMatch("deliver");
});

test("a frozen view has the total of its export, and keeps it through a change of mode", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch();
  await service.run("spinner");
  await dashboard.open(service);
  await dashboard.button("Freeze").click();
  const { cpu } = await dashboard.windowComplete(service);
  const total = await dashboard.total.textContent();
  await dashboard.button("Export").click();
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "JSON profile" }).click();
  const { samples } = JSON.parse(await readFile(await (await download).path()));
  expect(samples.reduce((sum, sample) => sum + sample.cpu, 0)).toBe(cpu);
  await dashboard.radio("Wall").check();
  await expect(dashboard.total).toContainText("wall time");
  await dashboard.radio("CPU").check();
  await expect(dashboard.total).toHaveText(total);
});

test("a worker's filter outlasts a slow call, and another worker's dump does not", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch([], OPERATIONS);
  await service.run("fork_worker", "orders");
  await dashboard.open(service);
  await dashboard.button("Native dump").click();
  await expect(page.getByText(/^Dump of/)).toBeVisible();
  await dashboard.tab("Workers").check();
  await dashboard.workers.filter({ hasText: `pid ${service.pid}` }).click();
  await dashboard.tab("Threads").check();
  await expect(page.getByText(/^Dump of/)).toBeHidden();
  await expect(dashboard.threads).toHaveCount(1);

  await dashboard.tab("Operations").check();
  await dashboard.calls.first().click();
  await expect(dashboard.button("One call")).toBeVisible();
  await expect(dashboard.button(`Worker ${service.pid}`)).toBeVisible();
});

test("no data does not read as no findings", async ({ launch, dashboard, page }) => {
  const service = await launch([], OPERATIONS);
  await service.run("short_lived_worker");
  const ended = async () => (await service.curl("processes")).processes.find(({ alive }) => !alive);
  await expect.poll(ended).toBeDefined();
  const { pid, started } = await ended();
  const verdict = page.locator("#no-findings");
  await dashboard.open(service, `pid=${pid}&last=1`);
  await expect(verdict).toHaveText(/Not known.*has ended/);
  await dashboard.button("Show when it lived").click();
  await dashboard.hover("worker_job");

  await dashboard.open(service, `window=${started - 900}-${started - 800}`);
  await expect(verdict).toHaveText(/Not known.*Nothing was recorded/);
  await dashboard.openFile(fileOf({ a: 1 }));
  await expect(verdict).toHaveText(/Not known.*saved without findings/);
});
