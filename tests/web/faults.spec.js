// Planted faults in real services must show with no searching, in the smallest window.

import { expect, test } from "./support/fixtures.js";
import { underLoad } from "./support/load.js";
import { workload } from "./support/service.js";

test.use({ viewport: { width: 1024, height: 720 } });

async function expectBlockingCall({ findings }) {
  const finding = findings.filter({ hasText: /Loop blocked\s*in write_audit_log/ });
  await expect(finding).toContainText(/\d+ times/);
  await expect(finding).toBeInViewport({ ratio: 1 });
}

async function expectSlowCall(dashboard) {
  await expect(dashboard.task("fetch_price").first()).toContainText("in checkout");
  await expect(dashboard.task("fetch_price").first()).toBeInViewport();
  await dashboard.radio("Tasks").check();
  const longest = dashboard.waits.getByRole("button").first();
  await expect(longest).toHaveText(/^fetch_price[4-9]\d\.\d%$/);
  await longest.click();
  await expect(dashboard.hoveredName).toHaveText("fetch_price");
}

test("FastAPI: a slow call, a blocking call and a leak", async ({ launch, dashboard }) => {
  const service = await launch([], workload("fastapi_service.py"));
  await service.post("reset"); // drops the imports
  await underLoad(service, 16, async () => {
    await dashboard.open(service);
    await expectBlockingCall(dashboard);
    const growing = dashboard.tasks.filter({ hasText: "growing" });
    await expect(growing).toHaveText([/^watch_order\s*growing \d+\/s/], { timeout: 60_000 });
    await expect(dashboard.tasks.first()).toContainText("watch_order");
    await expectSlowCall(dashboard);
    await expect(growing).toHaveCount(1); // another stream has not made the page forget
  });
});

test("gevent: a slow call and a blocking call", async ({ launch, dashboard }) => {
  const service = await launch([], workload("gevent_service.py"));
  await service.post("reset");
  await underLoad(service, 16, async () => {
    await dashboard.open(service);
    await expectBlockingCall(dashboard);
    await expectSlowCall(dashboard);
  });
});
