import { expect, test } from "./support/fixtures.js";
import { OPERATIONS } from "./support/profiled-service.js";

test.use({ expectedErrors: /status of 404/ });

test("an operation filters the rest, and a slow call opens", async ({ launch, dashboard }) => {
  const { page, operations, calls } = dashboard;
  const service = await launch([], OPERATIONS);
  await dashboard.open(service);
  await dashboard.tab("Operations").check();
  await expect(page.getByText('liveflame.operation("name")')).toBeVisible();
  await service.run("orders", "refund");
  await expect(operations).toHaveText([/^order\s*10 · .*p50 .*p99 .*CPU/, /^refund\s*1 · /]);
  await page.getByLabel("Order of operations").selectOption("By name");

  await operations.first().click();
  await expect(dashboard.button("Operation order")).toBeVisible();
  await dashboard.expectNoMatch("deliver");
  await dashboard.hover("price");
  await expect(calls).toHaveCount(5);

  await dashboard.graph.focus();
  await dashboard.press("o", "ArrowDown");
  await expect(calls).toHaveCount(1);
  await calls.click();
  await expect(dashboard.total).toContainText("wall time");
  await expect(dashboard.button("One call")).toBeVisible();
  await dashboard.expectNoMatch("price");
  await expect.poll(() => page.url()).toContain("call=");
  await page.reload();
  await dashboard.hover("ask_the_bank");
  expect(await dashboard.hoveredTime("total")).toBeGreaterThan(300);

  await dashboard.open(service, "call=1&last=all");
  await expect(dashboard.empty).toContainText(/Could not load that view.*operation_id/);
  await dashboard.empty.getByRole("button").click();
  await dashboard.tab("Operations").check();
  await page.getByLabel("Filter by label").fill("tenant:acme");
  await dashboard.press("Enter");
  await expect(dashboard.button("Label tenant:acme")).toBeVisible();
  await dashboard.expectNoMatch("price");
  await dashboard.hover("deliver");
});

test("a worker filters the graph and the lists @slow", async ({ launch, dashboard }) => {
  const { workers, threads } = dashboard;
  const service = await launch([], OPERATIONS);
  await service.run("orders", "fork_worker");
  await dashboard.open(service);
  await expect(threads).toHaveCount(2);
  await dashboard.press("k");
  await expect(workers).toHaveText([new RegExp(`^pid ${service.pid}.*alive`), /alive.*CPU/]);
  await dashboard.press("ArrowDown", "Enter");
  await expect(workers.last()).toHaveAttribute("aria-selected", "true");
  await dashboard.expectNoMatch("price");
  await dashboard.hover("worker_job");
  await expect(dashboard.tab("Threads 1")).toBeVisible();
  await expect(dashboard.tab("Operations 0")).toBeVisible();
  await workers.first().click();
  await dashboard.expectNoMatch("worker_job");
  await dashboard.button(`Worker ${service.pid}`).click();
  await dashboard.hover("worker_job");
});

test("a slow call shows its trace id, and the search opens that trace", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch([], OPERATIONS);
  await service.run("two_traces");
  await dashboard.open(service, "last=all&list=operations");
  await dashboard.operations.filter({ hasText: "refund" }).click();
  await expect(dashboard.calls).toHaveCount(1);
  const [id] = /[\da-f]{32}/.exec(await page.locator("#calls .trace").textContent());
  await dashboard.button("Operation refund").click();
  await dashboard.search.fill(`00-${id}-b7ad6b7169203331-01`);
  await expect(dashboard.button(`Trace ${id}`)).toBeVisible();
  await expect(dashboard.total).toContainText("wall time");
  await page.waitForURL(/call=/);
  await page.reload();
  await dashboard.hover("ask_the_bank");
  await dashboard.expectNoMatch("price");
  await dashboard.search.fill("1".repeat(32));
  await expect(dashboard.empty).toContainText(/Could not load that view.*trace/);
});

test("the header says where the profile is from, and so does its file", async ({
  launch,
  dashboard,
  page,
}, info) => {
  const service = await launch(["--service", "shop", "--tag", "zone=b"]);
  const { host, liveflame_version: version } = await service.curl("status");
  const expectOrigin = async () => {
    await expect(page.getByRole("banner")).toContainText(new RegExp(`shop.*${host}.*zone=b`, "s"));
    await expect(page.getByRole("contentinfo")).toContainText(`Version ${version}`);
  };
  await dashboard.open(service);
  await expectOrigin();
  await dashboard.openFile(await service.save("profile?mode=all", info.outputPath("it.json")));
  await expectOrigin();
});
