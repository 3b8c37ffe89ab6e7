import { readFileSync } from "node:fs";
import { expect, test } from "./support/fixtures.js";
import { CPU_AND_THREADS } from "./support/profiled-service.js";

function lineOf(text) {
  return readFileSync(CPU_AND_THREADS, "utf8").split(text)[0].split("\n").length;
}

/** The time under a function or file in a profile from the API, in milliseconds. */
function timeUnder(name, { frames, stacks, samples }) {
  const isUnder = [];
  for (const [parent, frame] of stacks) {
    const names = [frames[frame].function, frames[frame].file];
    isUnder.push(names.includes(name) || isUnder[parent] === true);
  }
  return samples.reduce((sum, { stack, cpu }) => sum + (isUnder[stack] ? cpu : 0), 0) / 1000;
}

test("hover, widths and search agree with the API", async ({ program, dashboard }) => {
  const { tooltip } = dashboard;
  await program.post("stop");
  await expect(dashboard.activity).toHaveText("Stopped");
  await dashboard.open(program);
  const profile = await program.curl("profile");
  const whole = profile.samples.reduce((sum, { cpu }) => sum + cpu, 0) / 1000;
  const share = (name) => (100 * timeUnder(name, profile)) / whole;

  await dashboard.hover("bake");
  await expect(tooltip).toContainText(`${CPU_AND_THREADS}:${lineOf("def bake")}`);
  await expect(tooltip).toContainText("Your code");
  const [total, self] = [await dashboard.hoveredTime("total"), await dashboard.hoveredTime("self")];
  expect(Math.abs(total - timeUnder("bake", profile))).toBeLessThan(1);
  expect(self).toBeLessThan(total / 2);
  await dashboard.hover("burn");
  expect(await dashboard.hoveredTime("self")).toBe(await dashboard.hoveredTime("total"));

  const { width } = await dashboard.canvas.boundingBox();
  const bake = await dashboard.locate("bake");
  expect((100 * bake.width) / width).toBeCloseTo(share("bake"), 0);
  await expect(tooltip).toBeHidden();

  expect(await dashboard.share("WASH")).toBeCloseTo(share("wash"), 0);
  expect(await dashboard.share("burn")).toBeCloseTo(share("burn"), 0);
  // The file's functions call each other, and their time counts once.
  expect(await dashboard.share("cpu_and_threads.py")).toBeCloseTo(share(CPU_AND_THREADS), 0);
  await dashboard.expectNoMatch("(.*");
});

test("a zoom has a way back, and survives what the server sends @slow", async ({
  program,
  dashboard,
}) => {
  const { crumbs, empty } = dashboard;
  const { width } = await dashboard.canvas.boundingBox();
  const widthOf = (name) => expect.poll(async () => (await dashboard.locate(name)).width / width);
  await dashboard.click("wash");
  await widthOf("wash").toBeGreaterThan(0.99);

  await program.run("deliver");
  await expect.poll(() => dashboard.share("deliver")).toBeGreaterThan(0);
  await widthOf("wash").toBeGreaterThan(0.99);

  await program.post("reset");
  await expect(empty).toBeVisible();
  await program.run("deliver");
  await expect(empty).toContainText("zoomed in on wash");
  await program.run("chores");
  await widthOf("wash").toBeGreaterThan(0.99);

  await dashboard.checkbox("Lines").check();
  await dashboard.locate(`cpu_and_threads.py:${lineOf("    burn(0.15)")}`);
  await widthOf("wash").toBeGreaterThan(0.99);

  await crumbs.getByRole("button", { name: "chores" }).click();
  await expect(crumbs.getByRole("button").last()).toHaveText("chores");
  await dashboard.button("Reset zoom").click();
  await widthOf("wash").toBeLessThan(0.5);
});

test("modes and lines", async ({ program, dashboard }) => {
  const longer = `cpu_and_threads.py:${lineOf("burn(0.3)")}`;
  await expect.poll(() => dashboard.share(longer)).toBeGreaterThan(0); // the function that has it
  await dashboard.checkbox("Lines").check();
  await expect.poll(() => dashboard.share(longer)).toBeGreaterThan(0);
  expect(await dashboard.share(longer)).toBeLessThan(await dashboard.share("bake"));

  await program.run("courier");
  await dashboard.radio("Wall").check();
  await expect(dashboard.total).toContainText("wall time");
  await dashboard.checkbox("Hide idle").uncheck();
  await expect.poll(() => dashboard.share("Event.wait")).toBeGreaterThan(10);
  await dashboard.radio("GIL").check();
  await expect(dashboard.total).toContainText("GIL time");
  expect(await dashboard.share("Event.wait")).toBeLessThan(10);
  expect(await dashboard.pythonShare("burn")).toBeGreaterThan(30);
});

test("time leaves a window, and stays in a longer one @slow", async ({
  program,
  dashboard,
  page,
}) => {
  const span = page.getByLabel("Window", { exact: true });
  await span.selectOption("Last 10 s");
  await expect.poll(() => dashboard.share("bake")).toBe(0);
  await span.selectOption("All");
  await dashboard.hover("bake");

  await span.selectOption("Last 10 s");

  await program.run("deliver");
  await dashboard.hover("deliver");
  await dashboard.expectNoMatch("bake");
});

test("frames keep their order and colour as weights change @slow", async ({
  program,
  dashboard,
}) => {
  const colours = async () => {
    const [bake, wash] = [await dashboard.locate("bake"), await dashboard.locate("wash")];
    expect(bake.x).toBeLessThan(wash.x);
    return [await dashboard.pixels(bake), await dashboard.pixels(wash)];
  };
  const before = await colours();
  await program.post("reset");
  await program.run("wash", "wash", "bake"); // the other way round, and from another caller
  await dashboard.open(program);
  expect(await colours()).toEqual(before);
  await program.run("wash", "wash", "wash");
  await dashboard.open(program);
  expect((await dashboard.locate("wash")).width).toBeGreaterThan(
    (await dashboard.locate("bake")).width,
  );
  expect(await colours()).toEqual(before);
});

test("own code is warm, libraries are cool, markers are hatched @slow", async ({
  launch,
  dashboard,
}) => {
  const service = await launch();
  await service.run("in_stdlib", "in_library", "collect");
  await service.post("stop");
  await dashboard.open(service);
  const warmth = async (name) => {
    const [[red, , blue]] = await dashboard.pixels(await dashboard.locate(name));
    return red - blue;
  };
  const shades = async (name) =>
    new Set((await dashboard.pixels(await dashboard.locate(name), 12)).map(String)).size;

  expect(await warmth("in_stdlib")).toBeGreaterThan(100);
  expect(await warmth("limit_denominator")).toBeLessThan(0);
  expect(await warmth("striptags")).toBeLessThan(0);
  expect(await shades("collect")).toBe(1);
  expect(await shades("[gc]")).toBeGreaterThan(1);
  for (const [name, words] of [
    ["limit_denominator", "Standard library"],
    ["striptags", "Library"],
    ["[gc]", "garbage collector"],
  ]) {
    await dashboard.hover(name);
    await expect(dashboard.tooltip).toContainText(words);
  }
});

test("inverted, by callers, and with libraries folded @slow", async ({ launch, dashboard }) => {
  const service = await launch();
  await service.run("chores", "in_stdlib");
  await service.post("stop");
  await dashboard.open(service);
  const top = async (name) => (await dashboard.locate(name)).y;
  const time = async (name) => (await dashboard.hover(name), dashboard.hoveredTime("total"));
  const [bake, inStdlib] = [await time("bake"), await time("in_stdlib")];
  expect(await top("bake")).toBeLessThan(await top("burn"));

  await dashboard.radio("Inverted").check();
  expect(await top("burn")).toBeLessThan(await top("bake"));
  expect(await top("bake")).toBeLessThan(await top("chores"));
  expect(await time("bake")).toBeGreaterThan(0.8 * bake);

  await dashboard.radio("Top down").check();
  await dashboard.click("burn");
  await dashboard.button("Callers").click();
  await expect(dashboard.button("Callers and callees of burn")).toBeVisible();
  expect(await top("wash")).toBe(await top("bake"));
  expect(await top("chores")).toBeLessThan(await top("bake"));
  expect(await time("burn")).toBeGreaterThan(bake); // from both of its callers
  await dashboard.hover("bake");
  await dashboard.page.mouse.down();
  await dashboard.page.mouse.up();
  await expect(dashboard.button("Callers and callees of bake")).toBeVisible();
  expect(await top("burn")).toBeGreaterThan(await top("bake"));
  await dashboard.button("Callers and callees of bake").click();
  await dashboard.button("Reset zoom").click();

  await dashboard.checkbox("My code").check();
  expect(await time("in_stdlib")).toBe(inStdlib);
  await dashboard.hover("limit_denominator"); // what the program called stays, and takes the rest
  expect(await dashboard.hoveredTime("self")).toBe(await dashboard.hoveredTime("total"));
});

test("idle threads do not drown the wall view", async ({ launch, dashboard }) => {
  const service = await launch();
  await service.run("idle_pool", "chores");
  await dashboard.open(service, "mode=wall&last=all");
  await expect(dashboard.weightsNote).toContainText(/Hidden: .* of idle threads, most in /);
  const share = await dashboard.share("bake");
  await dashboard.checkbox("Hide idle").uncheck();
  expect(await dashboard.share("_worker")).toBeGreaterThan(80);
  expect(await dashboard.share("bake")).toBeLessThan(share / 3);
});

test("the keyboard alone is enough", async ({ program, dashboard, page }) => {
  const { hoveredName, crumbs } = dashboard;
  const press = (...keys) => dashboard.press(...keys);
  await press("/");
  await page.keyboard.type("f1 bake"); // none of these is a shortcut here
  await expect(dashboard.matched).toHaveText("no match");
  await press("Escape", "/");
  await page.keyboard.type("bake");
  await press("Enter");
  await expect(hoveredName).toHaveText("bake");
  await press("ArrowRight");
  await expect(hoveredName).toHaveText("wash");
  await press("ArrowLeft", "ArrowUp");
  await expect(hoveredName).toHaveText("chores");
  await press("ArrowDown", "Enter");
  await expect(crumbs.getByRole("button").last()).toHaveText("bake");
  await press("Backspace");
  await expect(crumbs.getByRole("button").last()).toHaveText("chores");
  await press("Escape");
  await expect(dashboard.search).toHaveValue("");
  await press("Escape");
  await expect(crumbs.getByRole("button")).toHaveCount(0);

  await press("2", "l");
  await expect(dashboard.total).toContainText("wall time");
  await expect(dashboard.checkbox("Lines")).toBeChecked();
  await press("Shift+S");
  await expect(dashboard.activity).toHaveText("Stopped");
  expect((await program.curl("status")).sampling).toBe(false);
  await press("f");
  await expect(page.getByText("hold still")).toBeVisible();
  await press("?");
  await expect(page.getByText("Along the row")).toBeVisible();
  await press("Escape");
  await expect(page.getByText("Along the row")).toBeHidden();
});

test.describe("on a small, dense screen", () => {
  test.use({ viewport: { width: 1024, height: 720 }, deviceScaleFactor: 2 });

  test("it fits, is sharp, and follows the theme", async ({ program, dashboard, page }) => {
    await program.post("stop");
    await dashboard.open(program);
    await dashboard.click("bake");
    for (const part of await page
      .locator("header, footer, .toolbar, .graph-bar, .tabs, #window-bar, html")
      .all()) {
      expect(await part.evaluate((it) => it.scrollWidth - it.clientWidth)).toBe(0);
    }
    const { width } = await dashboard.canvas.boundingBox();
    expect(await dashboard.canvas.evaluate((canvas) => canvas.width)).toBe(2 * width);

    const bake = await dashboard.locate("bake");
    const light = await dashboard.pixels(bake);
    await expect(page.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
    await page.emulateMedia({ colorScheme: "dark" });
    await expect(page.locator("body")).toHaveCSS("background-color", "rgb(14, 17, 23)");
    await expect.poll(() => dashboard.pixels(bake)).not.toEqual(light);
    await dashboard.button("Switch theme").click();
    await page.reload();
    await expect(page.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
  });
});
