import { expect, test } from "./support/fixtures.js";
import { EVENT_LOOP, workload } from "./support/profiled-service.js";

/** Counts the page's requests for tasks, and the most that were ever under way at once. */
async function watchRequests(page) {
  await page.addInitScript(() => {
    const { fetch } = window;
    const seen = (window.requests = { starts: [], open: 0, mostOpen: 0 });
    window.fetch = (url, options) => {
      if (!url.includes("v1/tasks")) return fetch(url, options);
      seen.starts.push(performance.now());
      seen.mostOpen = Math.max(seen.mostOpen, ++seen.open);
      return fetch(url, options).finally(() => seen.open--);
    };
  });
  return () => page.evaluate(() => window.requests);
}

test("10,003 tasks are a few lines, and hide no slow call", async ({ launch, dashboard, page }) => {
  const { tasks, chain } = dashboard;
  await dashboard.open(await launch([], workload("tasks.py"), { args: ["180"], greets: false }));
  await expect(page.getByRole("radio", { name: "Tasks 10,003" })).toBeChecked();
  await expect(tasks.first()).toContainText(/connection\s*10,000.*tasks\.py:14\s*suspended/);

  await tasks.first().click();
  await expect(chain).toHaveText([/wait.*asyncio\/locks\.py:\d+/, /connection.*tasks\.py:14/]);
  await expect(tasks.nth(1)).toContainText("1–10 of 10,000");
  const firstName = await dashboard.taskNames.nth(2).textContent();
  expect(firstName).toMatch(/^client-\d+$/);
  await dashboard.button("Next page").click();
  await expect(tasks.nth(1)).toContainText("11–20 of 10,000");
  await expect(dashboard.task(firstName)).toHaveCount(0);

  await dashboard.taskSearch.fill("CLIENT-9999");
  await expect(tasks).toHaveText([/client-9999.*connection · tasks\.py:14/]);
  await tasks.click();
  await expect(tasks).toHaveText([/client-9999/, /no task awaits it/]);
  await dashboard.button("Back").click();
  await dashboard.taskSearch.fill("query");
  await expect(dashboard.task("query")).toContainText("in request");
  await dashboard.taskSearch.fill("no such task");
  await expect(tasks).toHaveText([/^No name or frame matches/]);

  await dashboard.radio("Tasks").check();
  await expect(dashboard.weightsNote).toContainText(/Hidden: .* of idle tasks, most in connection/);
  await expect.poll(() => dashboard.share("query")).toBeGreaterThan(15);
  await dashboard.hover("query");
  await page.getByLabel("Hide idle").uncheck();
  await expect.poll(() => dashboard.share("connection")).toBeGreaterThan(99);

  const finding = dashboard.findings.filter({ hasText: "in blocking_call" });
  await dashboard.reveal(finding);
  await expect(finding).toContainText(/Loop blocked.*\d+ times · up to [\d.]+ m?s/);

  await dashboard.taskSearch.fill("");
  await tasks.filter({ hasText: "10,000" }).first().click();
  await dashboard.button("Filter graph").click();
  await expect(dashboard.button("Through tasks.py:14")).toBeVisible();
  await dashboard.expectNoMatch("query");
});

test("who awaits whom, by keyboard", async ({ launch, dashboard, page }) => {
  const { tasks, taskNames, chain } = dashboard;
  const hostile = String.raw`<img src=x onerror=alert(1)>\n</script>\u202e函数 دالة 🔥`;
  const press = (...keys) => dashboard.press(...keys);
  const levels = () => tasks.evaluateAll((rows) => rows.map((row) => row.ariaLevel).join(""));
  const service = await launch([], EVENT_LOOP);
  await service.run("await_tree");
  await dashboard.open(service);
  await expect(page.getByRole("radio", { name: "Tasks 29" })).toBeChecked();

  await press("a", "/");
  await page.keyboard.type("fetcher");
  await expect(taskNames).toHaveText(["fetcher"]);
  await press("Enter", "Enter");
  await expect(taskNames).toHaveText(["server", "handler", "fetcher", "park"]);
  expect(await levels()).toBe("1234");
  await expect(tasks.last()).toContainText(/in fetch_shard\s*25/);
  await press("ArrowDown", "ArrowRight");
  await expect(chain).toHaveText([/park/, /fetch_shard/]);
  await expect(tasks.nth(4)).toContainText("1–10 of 25");
  await press("ArrowDown", "ArrowRight");
  await expect(tasks.nth(4)).toContainText("11–20 of 25");

  await press("Home", "ArrowDown", "Enter");
  await expect(taskNames).toHaveCount(4);
  await expect(dashboard.task(hostile)).toHaveAttribute("aria-level", "3");
  await expect(page.locator("img[onerror]")).toHaveCount(0);

  await press("4", "p", "n");
  await expect(page.getByRole("checkbox", { name: "Nest" })).toBeChecked();
  await expect.poll(() => dashboard.share("fetch_all")).toBeGreaterThan(80);
  await page.getByRole("checkbox", { name: "Nest" }).uncheck();
  await expect.poll(() => dashboard.share("fetch_all")).toBeLessThan(10);

  await dashboard.button("Freeze").click();
  await service.run("cancel_all");
  await expect.poll(async () => (await service.curl("tasks")).total).toBe(0);
  await service.curl("start", "-d", "hz=77");
  await expect(page.getByText("of 77 Hz")).toBeVisible(); // so the page has heard of it
  await expect(page.getByRole("radio", { name: "Tasks 29" })).toBeVisible();
  await expect(taskNames).toHaveCount(4);
  await dashboard.button("Go live").click();
  await expect(dashboard.task("handler")).toContainText("finished");
  await press("a", "Backspace");
  await expect(dashboard.taskSearch).toHaveValue("fetcher");
});

test("100,000 tasks in 2,001 groups can be explored @slow", async ({ launch, dashboard, page }) => {
  const { tasks } = dashboard;
  const requests = await watchRequests(page);
  const service = await launch([], EVENT_LOOP);
  await service.run("many_tasks");
  await dashboard.open(service);
  await expect(page.getByRole("radio", { name: "Tasks 100,000" })).toBeChecked();
  await expect(tasks.first()).toContainText("50,000");
  expect(await tasks.count()).toBeLessThan(20);
  await page.keyboard.press("4");
  await expect(dashboard.weightsNote).toContainText("Every task");
  expect((await requests()).starts).toEqual([]);

  // The page's own CPU time, which other load on the machine does not stretch.
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const busy = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "TaskDuration").value;
  };
  await tasks.first().click();
  await expect(tasks.nth(1)).toContainText("1–10 of 50,000");
  const before = await busy();
  await expect.poll(async () => (await requests()).starts.length).toBeGreaterThan(1);
  const [first, second] = (await requests()).starts;
  expect(second - first).toBeGreaterThan(4000);
  expect(((await busy()) - before) * 1000).toBeLessThan((second - first) / 3);

  await page.keyboard.press("End");
  await expect(tasks.last()).toContainText(/in job_\d+\s*25/);
  await expect(tasks.last()).toBeInViewport();
  await dashboard.taskSearch.pressSequentially("many-99999");
  await expect(tasks).toHaveText([/one-of-many-99999/]);
  expect((await requests()).mostOpen).toBe(1);
});

test("tasks that do not fit in memory are counted @slow", async ({ launch, dashboard, page }) => {
  const options = ["--profiler-memory", "8MiB"];
  const script = workload("tasks.py");
  await dashboard.open(await launch(options, script, { args: ["180", "50000"], greets: false }));
  await expect(page.getByRole("radio", { name: /^Tasks [\d,]+\+$/ })).toBeChecked();
  await expect(page.getByText(/[\d,]+ more are left out/)).toBeVisible();
});
