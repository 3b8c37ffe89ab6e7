// A picture of every view, in both themes and two sizes, to look through: `npm run pictures`.
// They go to test-results, and the first also to docs/dashboard.png.

import { fileURLToPath } from "node:url";
import { expect, test } from "../support/fixtures.js";
import { DEMO } from "../support/profiled-service.js";
import { visitEveryView } from "../support/visit-every-view.js";

const README_PICTURE = fileURLToPath(new URL("../../../docs/dashboard.png", import.meta.url));
const FAULTS = "deadlock,task-leak,memory-leak,repeated-query";

test.use({ viewport: { width: 1440, height: 900 }, colorScheme: "dark" });

test("every view", async ({ launch, dashboard, page }, info) => {
  const service = await launch(["--workers", "2", "--fault", FAULTS, "--fault-after", "60s"], DEMO);
  const leaked = async () => (await service.curl("tasks?limit=0")).total;
  await expect.poll(leaked, { timeout: 300_000, intervals: [5000] }).toBeGreaterThan(3000);
  await dashboard.open(service, "own=true");
  await expect(dashboard.tasks.first()).toContainText("growing");
  await dashboard.tab("Memory").check();
  await expect(page.getByText("Sampled live memory").first()).toBeVisible();
  await page.screenshot({ path: README_PICTURE });
  await dashboard.tab("Tasks").check();

  await dashboard.checkbox("My code").uncheck();
  await visitEveryView(dashboard, async (view) => {
    for (const [width, height] of [
      [1024, 720],
      [1440, 900],
    ]) {
      await page.setViewportSize({ width, height });
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        await expect(page.locator("html")).toHaveAttribute("data-theme", colorScheme);
        await dashboard.drawn();
        await page.screenshot({ path: info.outputPath(`${view}-${width}-${colorScheme}.png`) });
      }
    }
  });
});
