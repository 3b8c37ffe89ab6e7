import { expect, test } from "./support/fixtures.js";

test("threads show their state and stack, and filter the graph", async ({ program, dashboard }) => {
  await program.run("courier", "spinner");
  await expect(dashboard.threads.first()).toContainText("MainThread");
  await expect(dashboard.thread("MainThread")).toContainText("I/O wait");
  await expect(dashboard.thread("spinner")).toContainText("running");
  await expect(dashboard.thread("spinner").getByTitle("Holds the GIL")).toBeVisible();

  const courier = dashboard.thread("courier");
  await expect(courier).toContainText("lock wait");
  await expect(courier).toContainText(/work_then_wait · cpu_and_threads\.py:\d+/);
  await expect(courier.getByTitle("Holds the GIL")).toBeHidden();
  await courier.click();
  await expect(courier).toHaveAttribute("aria-selected", "true");
  await expect(dashboard.stack).toContainText([
    /Condition\.wait.*threading\.py:\d+/,
    /work_then_wait/,
  ]);
  await dashboard.expectNoMatch("bake");
  await expect.poll(() => dashboard.pythonShare("deliver")).toBeGreaterThan(50);
  await expect(courier.getByTitle("Since")).toHaveText(/^\d+ s$/);

  // The list goes on while sampling is stopped, and the filter outlives its thread.
  await program.post("stop");
  await expect(dashboard.activity).toHaveText("Stopped");
  const age = courier.getByTitle("Since");
  await expect(age).not.toHaveText(await age.textContent());
  await program.run("end_threads");
  await expect(dashboard.threads).toHaveCount(1);
  await dashboard.button("Thread courier").click();
  await dashboard.hover("bake");
});

test("2,000 threads can be scrolled, searched and chosen @slow", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch();
  await service.run("many_threads");
  await dashboard.open(service);
  await expect(dashboard.tab("Threads 2,001")).toBeVisible();
  expect(await dashboard.threads.count()).toBeLessThan(20);

  await page.keyboard.press("t");
  await page.keyboard.press("End");
  await expect(dashboard.threads.last()).toHaveAttribute("aria-posinset", "2001");
  await expect(dashboard.threads.last()).toBeInViewport();
  await page.keyboard.press("Enter");
  await expect(dashboard.button("Thread idler-1999")).toBeVisible();
  await expect(dashboard.stack.first()).toContainText("Condition.wait");

  await page.keyboard.press("w");
  await expect(dashboard.drawer).toContainText(/1,95\d more threads.*lock wait/);
  await expect(page.getByRole("option", { name: /^idler-1999 ·/ })).toHaveCount(1);
  expect(await dashboard.lanes.count()).toBeLessThan(20);

  const search = page.getByLabel("Find threads");
  await search.fill("idler-1234");
  await expect(dashboard.threads).toHaveText([/idler-1234/]);
  await search.fill("cpu_and_threads.py");
  await expect(dashboard.threads).toHaveText([/MainThread/]);
  await search.fill("no such thread");
  await expect(page.getByText("No thread matches")).toBeVisible();
});
