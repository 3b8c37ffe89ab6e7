import { expect, test } from "./support/fixtures.js";

test("hostile names are shown as text", async ({ launch, dashboard, page }) => {
  const shown = String.raw`<img src=x onerror=alert(1)>\n</script>\u202e函数 دالة 🔥`;
  const service = await launch();
  await service.run("hostile");
  await dashboard.open(service);

  await dashboard.thread(shown).click();
  await expect(dashboard.button(`Thread ${shown}`)).toBeVisible();
  await expect(dashboard.stack.filter({ hasText: shown })).toContainText("<b>bold.py");
  await dashboard.click(shown);
  await dashboard.hover("函数");
  await expect(dashboard.hoveredName).toHaveText(shown);
  await expect(dashboard.tooltip).toContainText("/srv/<b>bold.py");
  await dashboard.radio("Table").check();
  await dashboard.functionRow(shown).click();
  await expect(dashboard.source).toContainText("<b>bold.py");
  await expect(page.locator("img[onerror], b")).toHaveCount(0);
});

test("a recursion 50,000 deep scrolls, and says what was cut @slow", async ({
  launch,
  dashboard,
}) => {
  const { page, hoveredName } = dashboard;
  const service = await launch();
  await service.run("deep_recursion");
  await dashboard.open(service);

  await dashboard.search.fill("[truncated]");
  await dashboard.search.press("Enter");
  await expect(hoveredName).toHaveText("[truncated]");
  await expect(dashboard.tooltip).toContainText("middle of a stack");
  await expect(dashboard.tooltip).toBeInViewport();

  await dashboard.graph.hover();
  await page.mouse.wheel(0, 100_000);
  await dashboard.click("burn");
  await dashboard.hover("burn");

  await page.locator("#losses-button").click();
  await expect(page.locator("#loss-list")).toContainText("Stacks were cut");
});

test("100,000 nodes can be explored, and leave nothing behind @slow", async ({
  launch,
  dashboard,
}) => {
  test.slow();
  const { page } = dashboard;
  const service = await launch(["--hz", "250"]);
  const nodes = async () => (await service.curl("profile")).stacks.length;
  await service.run("random_stacks", "random_stacks", "random_stacks");
  while ((await nodes()) < 100_000) await service.run("random_stacks");
  await service.post("stop");
  await dashboard.open(service);
  await dashboard.click("random_stacks");
  expect(await dashboard.pythonShare("right")).toBeGreaterThan(50);

  const session = await page.context().newCDPSession(page);
  const heap = async () => {
    await session.send("HeapProfiler.collectGarbage");
    return (await session.send("Runtime.getHeapUsage")).usedSize;
  };
  const withOneTree = await heap();
  for (const mode of ["Wall", "GIL", "CPU"]) {
    await dashboard.radio(mode).check();
    await expect(dashboard.total).toContainText(mode, { ignoreCase: true });
  }
  expect(await heap()).toBeLessThan(withOneTree * 1.5);
});
