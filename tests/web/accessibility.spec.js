// axe finds nothing serious in any view, in either theme.

import AxeBuilder from "@axe-core/playwright";
import { expect, test } from "./support/fixtures.js";
import { DEMO } from "./support/profiled-service.js";
import { ALL_FAULTS, visitEveryView } from "./support/visit-every-view.js";

test.use({ viewport: { width: 1024, height: 720 }, expectedErrors: /^WebSocket|status of 401/ });

/** The second theme has the same markup, so only its colours are looked at. */
async function audit(page, view) {
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    await expect(page.locator("html")).toHaveAttribute("data-theme", colorScheme);
    const axe = new AxeBuilder({ page }).options({ resultTypes: ["violations"] }).setLegacyMode();
    if (colorScheme === "dark") axe.withRules(["color-contrast", "link-in-text-block"]);
    const faults = (await axe.analyze()).violations
      .filter(({ impact }) => ["serious", "critical"].includes(impact))
      .flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id} ${node.target} ${node.failureSummary}`),
      );
    expect.soft(faults, `${view}, ${colorScheme}`).toEqual([]);
  }
}

test("every view @slow", async ({ launch, dashboard, page }) => {
  test.slow();
  const options = ["--workers", "1", "--fault", ALL_FAULTS, "--fault-after", "0"];
  const service = await launch(options, DEMO);
  await dashboard.open(service);
  await dashboard.reveal(dashboard.finding("Deadlock"));
  await dashboard.reveal(dashboard.finding("Loop blocked"));
  await visitEveryView(dashboard, (view) => audit(page, view));
});

test("the first page, the empty one, and the login @slow", async ({ launch, dashboard, page }) => {
  const service = await launch(["--paused"]);
  await dashboard.open(service);
  await audit(page, "empty");
  await service.post("start");
  await service.run("chores");
  await service.post("stop");
  await dashboard.hover("bake");
  await audit(page, "graph");
  await page.goto((await launch(["--token", "0123456789abcdef"])).url);
  await expect(dashboard.button("Log in")).toBeVisible();
  await audit(page, "login");
});
