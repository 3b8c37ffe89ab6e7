// `npm run pictures` takes docs/dashboard.png, and a picture of every view in both themes and two
// sizes, which go to test-results. With `-- -g README` it takes only the first.

import { copyFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "../support/fixtures.js";
import { DEMO } from "../support/profiled-service.js";
import { ALL_FAULTS, visitEveryView } from "../support/visit-every-view.js";

const README_PICTURE = fileURLToPath(new URL("../../../docs/dashboard.png", import.meta.url));

test.use({ viewport: { width: 1440, height: 900 }, colorScheme: "dark" });

test("the README's picture", async ({ launch, dashboard, page }, info) => {
  const faults = ["--fault", "deadlock,memory-leak,repeated-query", "--fault-after", "25s"];
  const service = await launch(["--workers", "2", ...faults], DEMO);
  const kinds = async () => (await service.curl("findings")).findings.map(({ kind }) => kind);
  await expect
    .poll(kinds, { timeout: 240_000, intervals: [2000] })
    .toEqual(expect.arrayContaining(["deadlock", "memory_growth", "repeated_query"]));
  await dashboard.open(service, "own=true&list=memory");
  await expect(dashboard.finding("Memory grows")).toBeVisible();
  await expect(dashboard.heavyLines.first().locator("code")).not.toBeEmpty();
  await expect(page.getByText("Sampled live memory").first()).toBeVisible();
  await page.screenshot({ path: info.outputPath("dashboard.png") });
  expect(await kinds(), "the picture needs a quiet machine").not.toContain("cpu_starved");
  await copyFile(info.outputPath("dashboard.png"), README_PICTURE);
});

test("every view", async ({ launch, dashboard, page }, info) => {
  const options = ["--workers", "2", "--fault", ALL_FAULTS, "--fault-after", "10s"];
  await dashboard.open(await launch(options, DEMO));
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
