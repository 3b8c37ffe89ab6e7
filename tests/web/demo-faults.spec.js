// From a fresh page in the smallest window, each of the demo's faults leads to its line.

import { expect, test } from "./support/fixtures.js";
import { DEMO } from "./support/profiled-service.js";

const MOST_CLICKS = 3;
const PATIENT = { timeout: 80_000 };

test.use({ viewport: { width: 1024, height: 720 } });

test.beforeEach(({ page }) =>
  page.addInitScript(() => {
    window.clicks = 0;
    addEventListener("click", () => window.clicks++, true);
  }),
);

async function expectFaultyLine({ page, sourceLine }, fault) {
  await expect(sourceLine).toContainText(`# fault: ${fault}`);
  await expect(sourceLine).toBeInViewport();
  expect(await page.evaluate(() => window.clicks)).toBeLessThanOrEqual(MOST_CLICKS);
}

async function follow(dashboard, text) {
  const finding = dashboard.finding(text).first();
  await dashboard.clickFinding(finding);
}

async function followFirstLine({ heavyLines }, name) {
  await expect(heavyLines.first()).toContainText(name, PATIENT);
  await heavyLines.filter({ hasText: name }).first().click();
}

test("hot", async ({ launch, dashboard }) => {
  await dashboard.open(await launch(["--fault", "hot"], DEMO), "");
  await followFirstLine(dashboard, "find_recalled_products");
  await expectFaultyLine(dashboard, "hot");
});

for (const [fault, finding] of [
  ["blocked-loop", /^Loop blocked\s*in print_label/],
  ["slow-await", /^Slow operation\s*restock in fetch_exchange_rate/],
  ["gil-hog", /^GIL held\s*in is_valid_address/],
  ["deadlock", /^Deadlock\s*in move_item/],
  ["task-leak", /^Tasks pile up\s*in await_signature/],
]) {
  test(`${fault} @slow`, async ({ launch, dashboard }) => {
    await dashboard.open(await launch(["--fault", fault], DEMO), "");
    await follow(dashboard, finding);
    await expectFaultyLine(dashboard, fault);
  });
}

test("repeated-query @slow", async ({ launch, dashboard }) => {
  await dashboard.open(await launch(["--fault", "repeated-query"], DEMO), "");
  await follow(dashboard, /^Repeated query\s*GET \/api\/products.*100 times a call/);
  await dashboard.source.getByRole("button", { name: "ratings_one_by_one" }).click();
  await expectFaultyLine(dashboard, "repeated-query");
});

test("regression, a minute ago @slow", async ({ launch, dashboard }) => {
  const [healthy, slow] = [20, 60];
  const service = await launch(["--fault", "regression", "--fault-after", `${healthy}s`], DEMO);
  const { to: start } = await service.curl("timeline?last=1");
  await expect
    .poll(async () => (await service.curl("timeline?last=1")).to, { timeout: 200_000 })
    .toBeGreaterThan(start + healthy + slow);
  await dashboard.open(service, "");
  await follow(dashboard, /^Turned slow\s*GET \/search/);
  await expect(dashboard.heavyLinesPanel).toContainText("What grew");
  await followFirstLine(dashboard, "suggest_searches");
  await expectFaultyLine(dashboard, "regression");
});
