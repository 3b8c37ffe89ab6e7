import { expect, test } from "./support/fixtures.js";
import { MEMORY_AND_LOCKS } from "./support/profiled-service.js";

test("the heap by line, what a rise kept, and where the rest is @slow", async ({
  launch,
  dashboard,
  page,
}) => {
  const { heavyLines, total } = dashboard;
  const service = await launch([], MEMORY_AND_LOCKS);
  const first = await service.during("load_table");
  const rise = await service.during("cache_pages", "churn");
  const span = { from: first.from, to: rise.to };
  await dashboard.open(service, `timeline=${span.from}-${span.to}`);
  const track = dashboard.timeline.locator("[data-track=rss]");
  await track.getByRole("button", { name: "Memory" }).click();
  const breakdown = page.getByRole("list", { name: "Memory of each process" });
  await expect(breakdown).toContainText(/pid \d+.*MiB resident.*limit.*Sampled live memory/s);

  await dashboard.button("Show the heap by line").click();
  await expect(page.getByLabel("Window", { exact: true })).toHaveValue("");
  await expect(heavyLines).toContainText([/^[\d.]+ MiBcache_pages/, /^[\d.]+ MiBload_table/]);
  expect(Math.abs(parseFloat(await heavyLines.first().textContent()) - 100)).toBeLessThan(25);
  await expect(total).toHaveText(/^[\d.]+ MiB of /);
  await dashboard.radio("Alloc").check();
  await expect(heavyLines.first()).toContainText("churn");
  await expect(page.getByLabel("Window", { exact: true })).toHaveValue("60");

  await dashboard.radio("CPU").check();
  await dashboard.drag(rise, span, track);
  await expect(dashboard.weightsNote).toContainText("Allocated in this window, and not freed");
  await expect(heavyLines.first()).toContainText("cache_pages");
  await dashboard.expectNoMatch("load_table");
  await dashboard.tab("Workers").check();
  await expect(dashboard.workers).toContainText([/\d MiB · CPU/]);
});
