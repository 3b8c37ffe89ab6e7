import { expect, test } from "./support/fixtures.js";
import { CPU_AND_THREADS, OPERATIONS } from "./support/profiled-service.js";

const DENSE = ["--hz", "250"];

/** Runs in the page: the colour of a picture's first pixel. */
async function firstPixel(bytes) {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0);
  return [...context.getImageData(0, 0, 1, 1).data];
}

test("two windows, in colours that every eye can tell apart @slow", async ({
  launch,
  dashboard,
}) => {
  const { page, comparison, heavyLines } = dashboard;
  const service = await launch(DENSE, CPU_AND_THREADS);
  const before = await service.during("bake");
  const after = await service.during("deliver", "deliver", "deliver");
  await service.post("stop");
  const span = { from: before.from, to: after.to };
  await dashboard.open(service, `timeline=${span.from}-${span.to}`);
  await dashboard.drag(after, span);
  await dashboard.expectNoMatch("bake");
  await page.keyboard.down("Shift");
  await dashboard.drag(before, span);
  await page.keyboard.up("Shift");
  await expect(comparison.getByLabel("Per operation")).toBeDisabled();
  await dashboard.hover("bake");
  await expect(dashboard.tooltip).toContainText(/After\s*0\s*−[\d.]+ ms\/s/);
  await dashboard.hover("deliver");
  await expect(dashboard.tooltip).toContainText(/Before\s*0\s*After.*\+[\d.]+ m?s\/s/s);

  const places = [await dashboard.locate("deliver"), await dashboard.locate("bake")];
  const session = await page.context().newCDPSession(page);
  for (const [colorScheme, type] of [
    ["light", "protanopia"],
    ["light", "tritanopia"],
    ["dark", "deuteranopia"],
    ["dark", "tritanopia"],
  ]) {
    await page.emulateMedia({ colorScheme });
    await expect(page.locator("html")).toHaveAttribute("data-theme", colorScheme);
    await session.send("Emulation.setEmulatedVisionDeficiency", { type });
    await dashboard.drawn();
    const colours = [];
    for (const { x, y } of places) {
      const picture = await page.screenshot({ clip: { x, y: y + 1, width: 1, height: 1 } });
      colours.push(await page.evaluate(firstPixel, [...picture]));
    }
    const distance = Math.hypot(...colours[0].map((part, index) => part - colours[1][index]));
    expect(distance, `${type} in ${colorScheme}`).toBeGreaterThan(120);
  }
  await session.send("Emulation.setEmulatedVisionDeficiency", { type: "none" });

  await dashboard.radio("Table").check();
  await dashboard.button("Total change").click();
  await expect(dashboard.functions.first()).toContainText(/\+.*deliver/);
  await expect(dashboard.functions.last()).toContainText(/−.*bake/);
  await dashboard.button("Swap").click();
  await expect(dashboard.functions.first()).toContainText(/\+.*bake/);
  await dashboard.button("End the comparison").click();
  await expect(dashboard.functionRow("deliver")).toHaveCount(0);
  await expect(heavyLines.first()).toContainText("%burn");
});

test("two workers, and two operations @slow", async ({ launch, dashboard }) => {
  const { comparison } = dashboard;
  const service = await launch(DENSE, OPERATIONS);
  await service.run("fork_worker", "orders", "refund");
  await dashboard.open(service, "last=all&view=table&sort=total&list=workers");
  const parent = dashboard.workers.filter({ hasText: `pid ${service.pid}` });
  await parent.click();
  await dashboard.button("Set as baseline").click();
  await dashboard.workers.filter({ hasNotText: `pid ${service.pid}` }).click();
  await expect(comparison).toContainText(
    new RegExp(`Before\\s*pid ${service.pid}.*After\\s*pid`, "s"),
  );
  await expect(dashboard.functionRow("worker_job")).toContainText(/\+[\d.]+ ms\/s0/);
  await dashboard.search.fill("orders");
  await expect(dashboard.functionRow("orders")).toContainText(/−[\d.]+ ms\/s/);

  await dashboard.open(service, "last=all&view=table&list=operations&search=.py");
  await dashboard.operations.filter({ hasText: "order" }).click();
  await dashboard.button("Set as baseline").click();
  await dashboard.operations.filter({ hasText: "refund" }).click();
  await comparison.getByLabel("Per operation").check();
  await expect(comparison).toContainText(/Before\s*order.*After\s*refund/s);
  await expect(dashboard.functionRow("deliver")).toContainText(/\+1?\d\d(\.\d)? ms\/op/);
  await expect(dashboard.functionRow("price")).toContainText(/−[1-4]\d\.\d ms\/op/);
});

test("two saved files, per operation", async ({ launch, dashboard }, { outputDir }) => {
  const { page, comparison, heavyLines } = dashboard;
  const files = [];
  let service;
  for (const name of ["orders", "dearer_orders"]) {
    service = await launch(DENSE, OPERATIONS);
    await service.run(name);
    files.push(await service.save("profile?mode=all", `${outputDir}/${name}.json`));
  }
  await dashboard.open(service);
  await dashboard.give(dashboard.button("Open"), files[1]);
  await expect(dashboard.activity).toHaveText("Saved profile");
  await dashboard.button("Compare").click();
  await dashboard.give(page.getByRole("button", { name: "With a saved file" }), files[0]);
  await expect(comparison).toContainText(/Before\s*orders\.json.*After\s*dearer_orders\.json/s);
  await comparison.getByLabel("Per operation").check();
  await expect(heavyLines.first()).toContainText(/^\+[\d.]+ ms\/op\s*burn/);
  const growth = parseFloat(await heavyLines.first().textContent()); // 30 ms a call became 120
  expect(Math.abs(growth - 90)).toBeLessThan(35);
});
