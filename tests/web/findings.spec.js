import { expect, test } from "./support/fixtures.js";
import { EVENT_LOOP } from "./support/profiled-service.js";

test("a stall shows while it lasts, and repeats fold", async ({ launch, dashboard, page }) => {
  const service = await launch([], EVENT_LOOP);
  await dashboard.open(service);
  await expect(page.getByText("No findings")).toBeVisible();
  await dashboard.radio("Tasks").check();
  await expect(dashboard.empty).toContainText("has no asyncio task or greenlet");

  const finding = dashboard.findings.filter({ hasText: "in hold_the_loop" });
  for (const figures of [/ongoing.*\d m?s$/, /2 times/]) {
    await service.run("stall");
    await expect(finding.getByText("ongoing")).toBeVisible();
    await expect(finding).toContainText(figures);
    await service.run("unstall");
    await expect(finding.getByText("ongoing")).toBeHidden();
  }
  await dashboard.clickFinding(finding);
  await expect(dashboard.sourceLine).toContainText("unstalled.acquire()");
  await expect(dashboard.source).toContainText("One step held the event loop");
  const frames = dashboard.source.getByRole("list", { name: "Blamed stack" }).getByRole("button");
  await expect(frames).toContainText([/hold_the_loop/, /staller/]);
  await frames.filter({ hasText: "staller" }).click();
  await expect(dashboard.sourceLine).toContainText("hold_the_loop()");
  await dashboard.button("Rewind to it").click();
  await expect(dashboard.button("Thread loop")).toBeVisible();
  await expect(dashboard.heavyLines.filter({ hasText: "unstalled.acquire()" })).toBeVisible();

  await dashboard.press("r");
  await service.post("reset");
  await expect(page.getByText("No findings")).toBeVisible();
  await service.post("stop");
  await expect(page.getByText("Findings are made only while sampling")).toBeVisible();
});

test("other kinds of finding, and the notes", async ({ launch, dashboard, page }) => {
  const kinds = ["gil_held", "deadlock", "stuck", "slow_operation", "yet_unknown"];
  await dashboard.editStream((message) => {
    const common = { pid: 1, thread: 1, start: message.to, ongoing: false, stack: -1 };
    const rows = kinds.map((kind, id) => ({
      ...common,
      kind,
      id,
      seconds: 9 - id,
      summary: "<b>",
    }));
    message.status.finding_table?.push({ name: "yet_unknown", title: "Yet unknown", hang_rank: 0 });
    message.findings = { first: 0, dropped: 7, rows };
    message.status.tasks_note = "This greenlet is too new.";
    message.status.native_note = "This machine has no unwinder.";
    message.status.layout_note = "Tasks are off on this Python.";
    Object.assign(message.status, {
      samples: 1000,
      lost: { missed_ticks: 297, unwind_failed: 300 },
    });
  });
  await dashboard.open(await launch());
  await expect(dashboard.findings).toHaveText([
    /^GIL held.*<b>/,
    /^Deadlock/,
    /^Stuck/,
    /^Slow operation/,
  ]);
  await expect(page.getByText("leave out 7 older findings")).toBeVisible();
  await dashboard.button("Show 1 more").click();
  await expect(dashboard.findings.last()).toContainText("Yet unknown");

  await expect(page.getByRole("note")).toContainText([
    "Tasks are off on this Python",
    "frames are missingThis machine has no",
  ]);
  await dashboard.button("Native frames could not be followed").click();
  await expect(page.locator("#loss-list li")).toHaveText([
    /^Native frames.*300.*Build the library with unwind tables/,
    /^The sampler ran late.*297.*Too few to change an answer/,
  ]);

  await page.getByRole("radio", { name: "Tasks 0+" }).check();
  await expect(page.getByText("This greenlet is too new.")).toBeVisible();
});
