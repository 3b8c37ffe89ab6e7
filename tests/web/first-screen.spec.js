// What the first screen shows, and that it has the room to.

import { appendFile, copyFile, mkdir, writeFile } from "node:fs/promises";
import { expect, test } from "./support/fixtures.js";
import { CPU_AND_THREADS, OPERATIONS } from "./support/profiled-service.js";
import { fileOf } from "./support/synthetic-profile.js";

const ROW_HEIGHT = 21;
const chain = (prefix, count) => Array.from({ length: count }, (_, at) => prefix + at).join(" ");

test("the shared trunk is folded, and a click unfolds it", async ({ launch, dashboard, page }) => {
  const trunk = chain("Server", 40);
  await dashboard.open(await launch());
  await dashboard.openFile(fileOf({ [`${trunk} books`]: 6e6, [`${trunk} authors`]: 4e6 }));
  const { x, y } = await dashboard.canvas.boundingBox();
  expect(Math.floor(((await dashboard.locate("books")).y - y) / ROW_HEIGHT)).toBe(3);
  await page.mouse.move(x + 50, y + 1.5 * ROW_HEIGHT);
  await expect(dashboard.hoveredName).toHaveText("39 library frames, Server0 to Server38");
  await page.mouse.click(x + 50, y + 1.5 * ROW_HEIGHT);
  await expect(dashboard.checkbox("Fold")).not.toBeChecked();
  await expect(dashboard.hoveredName).toHaveText("Server0");
});

test("a search finds the file:line that the page prints, and scrolls to it", async ({
  launch,
  dashboard,
}) => {
  await dashboard.open(await launch());
  await dashboard.openFile(fileOf({ [`${chain("step", 60)} leaf:17`]: 3e6, other: 1e6 }));
  await expect(dashboard.heavyLines.first()).toContainText("leaf.py:17");
  for (const text of ["leaf.py:17", "/leaf.py:17"]) expect(await dashboard.share(text)).toBe(75);
  await dashboard.hover("leaf");
  await dashboard.radio("Table").check();
  await dashboard.search.fill("leaf.py:17");
  await expect(dashboard.functions).toHaveText([/leaf/]);
});

test("under recursion the tooltip has the table's self time", async ({ launch, dashboard }) => {
  await dashboard.open(await launch());
  await dashboard.openFile(fileOf({ "main walk walk walk": 343e3, main: 100e3 }));
  await dashboard.hover("walk");
  await expect(dashboard.tooltip).toContainText("In all stacks: total 343 ms, self 343 ms");
  await dashboard.radio("Table").check();
  await expect(dashboard.functionRow("walk").locator(".of-self")).toContainText("343 ms");
  await dashboard.functionRow("walk").hover();
  await dashboard.functionRow("walk").getByRole("button", { name: "Callers" }).click();
  await dashboard.press("g", "ArrowDown"); // the first move shows the cursor, on the function itself
  await expect(dashboard.hoveredName).toHaveText("walk");
  expect(await dashboard.hoveredTime("self")).toBe(343);
});

test("an edited file's text gets no weights", async ({ launch, dashboard }, info) => {
  const script = info.outputPath("edited.py");
  await mkdir(info.outputDir, { recursive: true });
  await copyFile(CPU_AND_THREADS, script);
  const service = await launch([], script);
  await service.run("deliver");
  await appendFile(script, "# edited\n");
  await dashboard.open(service);
  await dashboard.heavyLines.filter({ hasText: "burn" }).first().click();
  await expect(dashboard.source).toContainText("has changed since profiling began");
  await expect(dashboard.sourceLine).toContainText(/%.*in burn$/);
  await expect(dashboard.heavyLines.first().locator("code")).toBeEmpty();
});

test("a heavy line's text is cut and escaped", async ({ launch, dashboard }, info) => {
  const script = info.outputPath("minified.py");
  await mkdir(info.outputDir, { recursive: true });
  await writeFile(script, `while True: sum(range(999))  # \u202e${"x".repeat(5000)}\n`);
  await dashboard.open(await launch([], script, { greets: false }));
  const code = dashboard.heavyLines.first().locator("code");
  await expect(code).toHaveText(/^while True: .*# \\u202ex{900,1000}$/);
});

test("a long route loses its middle", async ({ launch, dashboard, page }) => {
  const service = await launch([], OPERATIONS);
  await service.run("long_route");
  await dashboard.open(service, "last=all&list=operations");
  await dashboard.operations.click();
  for (const name of [dashboard.operations.locator(".row-name"), page.locator(".chip > span")]) {
    const [start, end] = await name.locator("span").all();
    expect(await start.evaluate((it) => it.scrollWidth > it.clientWidth)).toBe(true);
    await expect(end).toHaveText(/\/refunds$/);
    await expect(end).toBeInViewport({ ratio: 0.95 });
  }
});

test("the graph has room at 1366 by 650, and the heaviest line's source at 720 wide", async ({
  program,
  dashboard,
  page,
}) => {
  await page.setViewportSize({ width: 1366, height: 650 });
  await dashboard.open(program);
  const rows = async () => (await dashboard.graph.boundingBox()).height / ROW_HEIGHT;
  await expect.poll(rows).toBeGreaterThanOrEqual(13);

  await page.setViewportSize({ width: 720, height: 650 });
  for (const part of await page.locator("html, main, header, footer, .toolbar").all()) {
    await expect.poll(() => part.evaluate((it) => it.scrollWidth - it.clientWidth)).toBe(0);
  }
  await expect(dashboard.heavyLines.first().locator("code")).toBeInViewport({ ratio: 1 });
  await dashboard.heavyLines.filter({ hasText: "burn" }).first().click();
  await expect(dashboard.sourceLine.locator("code")).toBeInViewport({ ratio: 1 });
});
