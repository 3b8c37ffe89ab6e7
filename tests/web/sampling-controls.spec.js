import { expect, test } from "./support/fixtures.js";
import { GIL_AND_HANGS } from "./support/profiled-service.js";

test("start, stop and reset, with a word for each state", async ({ launch, dashboard, page }) => {
  const { activity, empty } = dashboard;
  const service = await launch(["--paused"]);
  await dashboard.open(service);
  await expect(page).toHaveTitle(/cpu_and_threads\.py/);
  await expect(page.getByText(`pid ${service.pid}`)).toBeVisible();
  await expect(empty).toContainText("Nothing recorded yet");
  await empty.getByRole("button", { name: "Start sampling" }).click();
  await expect(activity).toHaveText("Sampling");

  await service.run("deliver");
  await dashboard.button("Stop").click();
  await expect(page.getByText("This is what was recorded before")).toBeVisible();
  expect((await service.curl("status")).sampling).toBe(false);
  await dashboard.hover("deliver");

  await dashboard.button("Reset").click();
  await dashboard.button("Keep it").click();
  expect((await service.curl("status")).samples).toBeGreaterThan(0);
  await dashboard.button("Reset").click();
  await dashboard.button("Drop the data").click();
  await expect(empty).toContainText("Nothing recorded yet");
  expect((await service.curl("status")).samples).toBe(0);

  await service.curl("start", "-d", "seconds=60");
  await expect(activity).toHaveText(/^Sampling, \d\d s left$/);
});

test("freeze holds the view while the profiler goes on @slow", async ({
  program,
  dashboard,
  page,
}) => {
  await dashboard.button("Freeze").click();
  await expect(page.getByText("while sampling goes on")).toBeVisible();
  await dashboard.windowComplete(program);
  const [picture, bounds] = [await dashboard.picture(), await dashboard.bounds.textContent()];
  await program.run("courier");
  await program.curl("start", "-d", "hz=77");
  await expect(page.getByText("of 77 Hz")).toBeVisible(); // so the page has heard of the courier
  expect(await dashboard.picture()).toBe(picture);
  await expect(dashboard.bounds).toHaveText(bounds);
  await expect(dashboard.thread("courier")).toHaveCount(0);

  await dashboard.checkbox("Lines").check();
  await dashboard.radio("Wall").check();
  await expect(dashboard.total).toContainText("wall time");
  await dashboard.hover("bake");
  await dashboard.expectNoMatch("deliver");

  await dashboard.button("Go live").click();
  await dashboard.hover("deliver");
  await expect(dashboard.thread("courier")).toBeVisible();
});

test("the profiler's own cost is shown", async ({ launch, dashboard, page }) => {
  const service = await launch(["--hz", "50"]);
  await service.run("deliver");
  await dashboard.open(service);
  const footer = page.getByRole("contentinfo");
  await expect(footer).toContainText(/Profiler CPU\s+<?\d+\.\d+%/);
  await expect(footer).toContainText(/Memory\s+\d+(\.\d)? MiB of 64 MiB/);
  await expect(footer).toContainText(/Rate\s+[1-9]\d* of 50 Hz/);
  await expect(footer).toContainText(/Capture\s+timer/);
  const { samples } = await service.post("stop");
  await expect(page.locator("#cost-samples")).toHaveText(samples.toLocaleString("en-US"));
  await service.post("reset");
  await page.setViewportSize({ width: 1150, height: 860 }); // the narrowest with every label
  await expect(dashboard.button("No losses")).toBeInViewport({ ratio: 1 });
  await dashboard.button("No losses").click();
  await expect(page.getByText("Nothing has been lost")).toBeVisible();
});

test("a fallback is explained", async ({ launch, dashboard, page }) => {
  const service = await launch();
  await dashboard.open(service);
  await service.run("take_signal");
  await expect.poll(async () => (await service.curl("status")).capture_note).not.toBeNull();
  await expect(page.getByRole("note").first()).toContainText(
    (await service.curl("status")).capture_note,
  );
});

test("much [unsampled] time comes with what to try @slow", async ({ launch, dashboard, page }) => {
  const service = await launch([], GIL_AND_HANGS);
  await service.run("foreign_threads");
  let capture = "timer";
  await dashboard.editStream(({ status }) => (status.capture = capture));
  await dashboard.open(service);
  const note = page.getByRole("note").filter({ hasText: "of the CPU time is [unsampled]" });
  await expect(note).toContainText(/native frames.*--capture perf/);
  capture = "perf"; // which not every kernel allows
  await expect(page.getByRole("contentinfo")).toContainText(/Capture\s+perf/);
  await expect(note).not.toContainText("--capture");
  await dashboard.radio("Wall").check();
  await expect(note).toBeHidden();
});

test("Caps Lock and a double click send no command that was not meant", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch();
  await dashboard.open(service);
  const commands = [];
  page.on("request", (request) => request.method() === "POST" && commands.push(request.url()));
  await page.dispatchEvent("body", "keydown", { key: "S", shiftKey: false });
  await page.dispatchEvent("body", "keydown", { key: "L", shiftKey: false });
  await expect(dashboard.checkbox("Lines")).toBeChecked();

  await dashboard.button("Stop").click();
  await dashboard.button("Start").hover();
  await page.mouse.down({ clickCount: 2 }); // the second click, after the service has answered
  await page.mouse.up({ clickCount: 2 });
  await page.dispatchEvent("body", "keydown", { key: "s", shiftKey: true });
  await expect(dashboard.activity).toHaveText("Sampling");
  expect(commands.map((url) => url.split("/").at(-1))).toEqual(["stop", "start"]);
});

test("a slow command or export shows progress, and is sent once", async ({
  launch,
  dashboard,
  page,
}) => {
  await dashboard.open(await launch());
  const held = [];
  await page.route(/v1\/stop|format=folded/, (route) => held.push(route));
  await dashboard.press("Shift+S", "Shift+S");
  await dashboard.button("Export").click();
  await page.getByRole("button", { name: "Folded stacks" }).click();
  const progress = page.locator("#progress");
  await expect(progress).toHaveText("Waiting to stop… Waiting to export Folded stacks…");
  await expect.poll(() => held.length).toBe(2);
  await Promise.all(held.map((route) => route.continue()));
  await expect(progress).toBeHidden();
  await expect(dashboard.activity).toHaveText("Stopped");
});
