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
  const [picture, bounds] = [await dashboard.picture(), await dashboard.bounds.textContent()];

  // The frozen window is rounded out to a whole bucket, so let that one end.
  const { to, resolution } = await program.curl("profile");
  await expect
    .poll(async () => (await program.curl("profile")).to)
    .toBeGreaterThan(to + resolution);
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
  await service.run("foreign_thread");
  let capture = "timer";
  await page.routeWebSocket(/stream/, (client) => {
    client.connectToServer().onMessage((text) => {
      const message = JSON.parse(text);
      client.send(JSON.stringify({ ...message, status: { ...message.status, capture } }));
    });
  });
  await dashboard.open(service);
  const note = page.getByRole("note").filter({ hasText: "of the CPU time is [unsampled]" });
  await expect(note).toContainText(/native frames.*--capture perf/);
  capture = "perf"; // which not every kernel allows
  await expect(page.getByRole("contentinfo")).toContainText(/Capture\s+perf/);
  await expect(note).not.toContainText("--capture");
  await dashboard.radio("Wall").check();
  await expect(note).toBeHidden();
});
