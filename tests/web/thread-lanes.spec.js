import { expect, test } from "./support/fixtures.js";
import { GIL_AND_HANGS } from "./support/profiled-service.js";

test("lanes show contention, filter the graph, and are fetched only while open", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch([], GIL_AND_HANGS);
  await service.run("rivals");
  const requests = [];
  page.on("request", (request) => request.url().includes("/lanes?") && requests.push(request));
  await dashboard.open(service);
  const { drawer } = dashboard;
  await expect(drawer).toContainText(/rival-\d holds the GIL\s+\d threads? waits? for it/);
  expect(requests).toEqual([]);

  await page.keyboard.press("w");
  await expect(drawer).toContainText(/Threads waited .* for the GIL.*most by (rival|Main)/);
  for (const series of ["running", "gil_wait", "holds_gil"]) {
    await expect(dashboard.lane("rival-0").locator(`[data-series=${series}]`)).toBeVisible();
  }
  await expect(dashboard.lane("sleeper").locator("[data-series=sleeping]")).toBeVisible();

  await page.keyboard.press("f"); // so that the order holds
  await expect.poll(() => requests.at(-1).url()).toContain("to=");
  await requests.at(-1).response();
  const count = requests.length;
  await drawer.getByRole("button", { name: "sleeping" }).click();
  await expect(dashboard.radio("Wall")).toBeChecked();
  await expect.poll(() => dashboard.share("sleep_forever")).toBe(100);
  await dashboard.expectNoMatch("count_on");
  expect(requests).toHaveLength(count);

  await dashboard.lane("rival-1").click();
  await expect(dashboard.button("Thread rival-1")).toBeVisible();
  await expect(dashboard.empty).toContainText('only the state "sleeping" of rival-1');
  await dashboard.button("Only sleeping").click();
  await expect.poll(() => dashboard.share("count_on")).toBeGreaterThan(50);
  await dashboard.expectNoMatch("sleep_forever");

  await dashboard.lane("rival-1").click();
  await page.keyboard.press("Home");
  await page.keyboard.press("Enter");
  await expect(dashboard.lanes.first()).toHaveAttribute("aria-selected", "true");

  // Task time has no state, and the server would refuse one.
  await drawer.getByRole("button", { name: "running" }).click();
  await dashboard.radio("Tasks").check();
  await expect(dashboard.button("Only running")).toBeHidden();
});

test("the GIL's figures are in sight without a finding", async ({ launch, dashboard, page }) => {
  const service = await launch();
  await service.run("chores");
  await dashboard.editStream((message) => (message.findings.rows = []));
  await dashboard.open(service, "last=all&lanes=true");
  await expect(page.getByText(/It was held for [\d.<]+% of the window/)).toBeVisible();
});

test("with no GIL, the lanes say nothing of one", async ({ launch, dashboard, page }) => {
  await page.route(/lanes\?/, async (route) => {
    const json = await (await route.fetch()).json();
    for (const { totals } of [json, ...json.lanes]) totals.holds_gil = totals.gil_wait = 0;
    await route.fulfill({ json });
  });
  await dashboard.editStream((message) => {
    for (const thread of message.threads) thread.holds_gil = false;
  });
  await dashboard.open(await launch());
  await dashboard.button("Thread lanes").click();
  await expect(dashboard.lane("MainThread")).toBeVisible();
  await expect(dashboard.drawer).not.toContainText("GIL", { useInnerText: true });
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
