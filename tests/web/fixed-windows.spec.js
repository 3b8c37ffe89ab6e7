// A view keeps its numbers and its filters, and never shows a lack of data as good news.

import { readFile } from "node:fs/promises";
import { expect, test } from "./support/fixtures.js";
import { OPERATIONS, runLiveflame } from "./support/profiled-service.js";
import { fileOf, profileOf } from "./support/synthetic-profile.js";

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

test("a past window has the same total with Hide idle, whatever the threads do now", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch();
  await service.run("idle_pool");
  const { from, to } = await service.during("deliver");
  await dashboard.open(service, `mode=wall&window=${from}-${to}`);
  await expect(dashboard.weightsNote).toContainText("Hidden");
  await dashboard.editStream((message) => (message.threads = []));
  await expect(async () => {
    const total = await dashboard.total.textContent();
    await page.reload();
    await expect(dashboard.total).toHaveText(total, { timeout: 5000 });
  }).toPass(); // the first reading may be from before the window's last samples
  await expect(dashboard.weightsNote).toContainText("Hidden");
});

test("two dropped files go by when they were recorded, and outlast Back and a reload", async ({
  launch,
  dashboard,
  page,
}) => {
  await dashboard.open(await launch());
  const files = [
    [
      "new.json",
      1,
      profileOf({ a: 5e6 }, { from: 100, to: 110, filters: { label: "tenant:acme" } }),
    ],
    ["old.json", 2, profileOf({ a: 1e6 })],
  ];
  const dataTransfer = await page.evaluateHandle((given) => {
    const transfer = new DataTransfer();
    for (const [name, lastModified, saved] of given)
      transfer.items.add(new File([JSON.stringify(saved)], name, { lastModified }));
    return transfer;
  }, files);
  await page.dispatchEvent("main", "drop", { dataTransfer });
  const expectCompared = async () => {
    await expect(dashboard.comparison).toContainText(/Before\s*old\.json.*After\s*new\.json/s);
    await expect(dashboard.heavyLines).toContainText(["+400 ms/s"]);
  };
  await expectCompared();
  await expect(page.getByRole("note")).toContainText("saved with only label tenant:acme");
  await page.waitForURL(/before\.file=old/);
  const link = page.url();

  await dashboard.button("End the comparison").click();
  await dashboard.button("Back to the service").click();
  await page.waitForURL((url) => !url.hash.includes("file="));
  while (page.url() !== link) await page.goBack();
  await expectCompared();
  await page.reload();
  await expectCompared();

  const otherTab = await page.context().newPage();
  await otherTab.goto(link);
  await expect(otherTab.getByRole("alert")).toContainText("needs the file new.json");
});

test.describe("when the service ends", () => {
  test.use({ expectedErrors: /^WebSocket connection to|^Failed to load resource/ });

  test("a window and a baseline stay if their reload gets no answer", async ({
    launch,
    dashboard,
    page,
  }) => {
    const service = await launch([], OPERATIONS);
    await service.run("orders");
    await service.post("stop");
    let settled = 0; // the page loads a window again once that has settled
    await dashboard.editStream((message) => (message.settled = settled));
    await dashboard.open(service, "");
    await expect(dashboard.total).not.toBeEmpty();
    await dashboard.press("b");
    await expect(dashboard.heavyLinesPanel).toContainText("What grew");

    let unanswered = 0;
    page.on("requestfailed", (request) => (unanswered += request.url().includes("/profile?")));
    await page.route(/\/profile\?/, (route) => route.abort());
    settled = Number.MAX_SAFE_INTEGER;
    await expect.poll(() => unanswered).toBeGreaterThanOrEqual(2);
    await dashboard.press("v", "v"); // so that both failures are drawn
    await expect(dashboard.comparison).toBeVisible();
    await expect(dashboard.heavyLinesPanel).toContainText("What grew");
  });

  test("the page can still be saved, and its baseline outlasts the restart", async ({
    launch,
    dashboard,
    page,
  }) => {
    const service = await launch(["--service", "shop"], OPERATIONS);
    await service.run("orders");
    await service.post("stop");
    await dashboard.open(service);
    await dashboard.hover("price");
    const total = await dashboard.total.textContent();
    await dashboard.button("Compare").click();
    await page.getByRole("button", { name: "Keep this view as the baseline" }).click();
    await expect(dashboard.heavyLinesPanel).toContainText("What grew");
    await service.kill();
    await expect(dashboard.activity).toHaveText("Disconnected");
    await expect(page.locator("#no-findings")).toContainText("Not known");
    await dashboard.button("Export").click();
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "What is on this page" }).click();
    const file = await download;
    expect(file.suggestedFilename()).toMatch(/^liveflame-shop-\d{8}-\d{6}\.json$/);
    expect(await runLiveflame("report", await file.path())).toMatch(/order.*burn|burn.*order/s);

    const second = await launch(["--port", service.port], OPERATIONS);
    await second.run("refund");
    await expect(page.getByText("The service restarted at")).toBeVisible();
    await expect(dashboard.comparison).toContainText(/Before\s*liveflame-shop-/);
    await dashboard.hover("price");
    await expect(dashboard.tooltip).toContainText(/After\s*0\s*−/);
    await dashboard.button("End the comparison").click();
    await dashboard.openFile(await file.path());
    await expect(dashboard.total).toHaveText(total);
  });
});
