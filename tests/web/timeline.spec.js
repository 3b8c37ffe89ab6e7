import { expect, test } from "./support/fixtures.js";
import { EVENT_LOOP } from "./support/profiled-service.js";

test("a drag rewinds, keys move the window, and one returns", async ({ launch, dashboard }) => {
  const { timeline, page } = dashboard;
  const service = await launch();
  const first = await service.during("chores", "collect");
  const second = await service.during("deliver");
  const span = { from: first.from, to: second.to };
  await dashboard.open(service, `timeline=${span.from}-${span.to}`);
  for (const name of ["CPU", "GIL wait", "GC", "Loop blocked", "Memory", "Threads"]) {
    await expect(timeline.getByText(name, { exact: true })).toBeVisible();
  }
  for (const track of ["cpu", "gc", "rss", "threads"]) {
    await expect(timeline.locator(`[data-track=${track}] .area`)).toBeVisible();
  }
  await expect(timeline.locator("[data-track=rss]")).toContainText(/\d MiB/);

  await dashboard.drag(first, span);
  await expect(timeline).toContainText("The lists of threads and tasks are still of now");
  await dashboard.expectNoMatch("deliver");
  await dashboard.hover("bake");
  await dashboard.drag(second, span);
  await dashboard.expectNoMatch("bake");
  await dashboard.hover("deliver");

  await dashboard.graph.focus();
  await dashboard.press(...Array(6).fill("}"));
  await expect.poll(() => dashboard.share("bake")).toBeGreaterThan(0);
  await service.nextSecond(); // the window reaches into the second that was under way
  await service.run("courier");
  await dashboard.expectNoMatch("work_then_wait");
  await dashboard.graph.focus();
  await dashboard.press("r");
  await expect(dashboard.button("Freeze")).toBeVisible();
  await expect.poll(() => dashboard.share("work_then_wait")).toBeGreaterThan(0);
  await expect.poll(() => page.url()).not.toContain("window=");
});

test("a finding is marked where it was, and its mark opens it", async ({ launch, dashboard }) => {
  const { timeline, page } = dashboard;
  const service = await launch([], EVENT_LOOP);
  await service.run("await_tree");
  const beforeStall = await service.during();
  await service.run("stall");
  const stall = async () =>
    (await service.curl("findings")).findings.find(({ stack }) =>
      stack.some((it) => it.function === "staller"),
    );
  await expect.poll(async () => (await stall())?.seconds).toBeGreaterThan(0.5);
  await service.run("unstall");
  const span = { from: beforeStall.from, to: await service.nextSecond() };
  await dashboard.open(service, `timeline=${span.from}-${span.to}`);
  await expect(timeline.locator("[data-track=loop_blocked] .area")).toBeVisible();
  await expect(timeline.locator("[data-track=tasks]")).toContainText(/Tasks\s*(29|3\d)/);

  const { start, seconds } = await stall();
  const plot = await timeline.locator("#finding-track svg").boundingBox();
  const x = plot.x + (plot.width * (start + seconds / 2 - span.from)) / (span.to - span.from);
  const mark = await timeline.locator("#finding-track .faults").boundingBox();
  expect(mark.x).toBeLessThan(x);
  expect(mark.x + mark.width).toBeGreaterThan(x);
  await page.mouse.click(x, plot.y + plot.height / 2);
  await expect(dashboard.sourceLine).toContainText("unstalled.acquire()");

  await dashboard.drag(beforeStall, span);
  await expect(dashboard.finding("hold_the_loop")).toHaveCount(0);
});
