import { expect, test } from "./support/fixtures.js";
import { underLoad } from "./support/load.js";
import { workload } from "./support/service.js";

for (const [script, handler, framework] of [
  ["aiohttp_service.py", "primes_handler", "aiohttp/"],
  ["flask_service.py", "collatz_handler", "flask/"],
]) {
  test(`${script} under wrk shows its hot handler, and obeys curl`, async ({
    launch,
    dashboard,
  }) => {
    const path = workload(script);
    const service = await launch([], path);
    await service.post("reset"); // drops the imports
    await dashboard.open(service);
    await underLoad(service, 4, async () => {
      await expect.poll(() => dashboard.pythonShare(handler)).toBeGreaterThan(60);
      await expect.poll(() => dashboard.pythonShare(framework)).toBeGreaterThan(60);
      await dashboard.hover(handler);
      await expect(dashboard.tooltip).toContainText(path);
      await expect(dashboard.tooltip).toContainText("Your code");
      const time = await dashboard.hoveredTime("total");
      await expect.poll(() => dashboard.hoveredTime("total")).toBeGreaterThan(time);

      const { samples } = await service.post("stop");
      await expect(dashboard.activity).toHaveText("Stopped");
      await expect(dashboard.button("Start")).toBeVisible();
      await dashboard.hover(handler);
      const stopped = await dashboard.hoveredTime("total");
      expect((await service.curl("status")).samples).toBe(samples);

      await service.post("start");
      await expect(dashboard.activity).toHaveText("Sampling");
      await expect.poll(() => dashboard.hoveredTime("total")).toBeGreaterThan(stopped);
    });
  });
}
