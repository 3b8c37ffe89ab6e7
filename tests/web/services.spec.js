import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, test } from "./support/fixtures.js";

for (const [script, handler, framework] of [
  ["aiohttp_service.py", "primes_handler", "aiohttp/"],
  ["flask_service.py", "collatz_handler", "flask/"],
]) {
  test(`${script} under wrk shows its hot handler, and obeys curl`, async ({
    launch,
    dashboard,
  }) => {
    const path = fileURLToPath(new URL(`../workloads/${script}`, import.meta.url));
    const service = await launch([], path);
    await service.post("reset"); // drops the imports
    await dashboard.open(service);
    const wrk = spawn("wrk", ["-t1", "-c4", "-d60s", service.greeting], { stdio: "ignore" });
    await once(wrk, "spawn");
    try {
      await expect.poll(() => dashboard.share(handler)).toBeGreaterThan(60);
      expect(await dashboard.share(framework)).toBeGreaterThan(60);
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
    } finally {
      wrk.kill();
    }
  });
}
