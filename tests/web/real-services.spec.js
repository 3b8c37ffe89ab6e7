import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "./support/fixtures.js";
import { underLoad } from "./support/wrk-load.js";
import { workload } from "./support/profiled-service.js";

test("Flask under wrk shows its hot handler, and obeys curl @slow", async ({
  launch,
  dashboard,
}) => {
  const [handler, framework] = ["collatz_handler", "flask/"];
  const path = workload("flask_service.py");
  const service = await launch([], path);
  await service.post("reset"); // drops the imports
  await dashboard.open(service);
  const timeInHandler = async () => {
    await dashboard.hover(handler); // a banner that comes or goes moves the graph
    return dashboard.hoveredTime("total");
  };
  await underLoad(service, 4, async () => {
    await expect.poll(() => dashboard.pythonShare(handler)).toBeGreaterThan(60);
    await expect.poll(() => dashboard.pythonShare(framework)).toBeGreaterThan(60);
    await dashboard.checkbox("My code").check();
    await dashboard.hover(handler);
    await expect(dashboard.tooltip).toContainText(path);
    await expect(dashboard.tooltip).toContainText("Your code");
    const time = await dashboard.hoveredTime("total");
    await expect.poll(timeInHandler).toBeGreaterThan(time);

    const { samples } = await service.post("stop");
    await expect(dashboard.activity).toHaveText("Stopped");
    await expect(dashboard.button("Start")).toBeVisible();
    await dashboard.hover(handler);
    const stopped = await dashboard.hoveredTime("total");
    expect((await service.curl("status")).samples).toBe(samples);

    await service.post("start");
    await expect(dashboard.activity).toHaveText("Sampling");
    await expect.poll(timeInHandler).toBeGreaterThan(stopped);
  });
});

async function expectBlockingCall(dashboard) {
  await dashboard.reveal(dashboard.finding(/Loop blocked\s*in write_audit_log.*\d+ times/));
}

async function expectSlowCall(dashboard) {
  await expect(dashboard.task("fetch_price").first()).toContainText("in checkout");
  await dashboard.radio("Tasks").check();
  await expect(dashboard.heavyLines.filter({ hasText: /%fetch_price/ })).toBeVisible();
}

test("FastAPI: a slow call, a blocking call and a leak @slow", async ({ launch, dashboard }) => {
  const service = await launch([], workload("fastapi_service.py"));
  await service.post("reset"); // drops the imports
  await underLoad(service, 16, async () => {
    await dashboard.open(service);
    await expectBlockingCall(dashboard);
    const growing = dashboard.tasks.filter({ hasText: "growing" });
    await expect(growing).toHaveText([/^watch_order\s*growing/], { timeout: 60_000 });
    await expect(dashboard.tasks.first()).toContainText("watch_order");
    await expectSlowCall(dashboard);
    await expect(growing).toHaveCount(1); // another stream has not made the page forget
  });
});

test("gevent: a slow call and a blocking call @slow", async ({ launch, dashboard }) => {
  const service = await launch([], workload("gevent_service.py"));
  await service.post("reset");
  await underLoad(service, 16, async () => {
    await dashboard.open(service);
    await expectBlockingCall(dashboard);
    await expectSlowCall(dashboard);
  });
});

test("Django under gunicorn: the first screen names the route, class, template and query @slow", async ({
  launch,
  dashboard,
  page,
}) => {
  const folder = await mkdtemp(join(tmpdir(), "bookshop-"));
  const socket = join(folder, "socket");
  const args = [
    "gunicorn",
    "--bind",
    `unix:${socket}`,
    "--pythonpath",
    workload(""),
    "bookshop:application",
  ];
  const service = await launch([], "-m", { args, greets: false });
  const visit = (path) =>
    promisify(execFile)("curl", [
      "-fsS",
      "-o",
      "/dev/null",
      "--noproxy",
      "*",
      "--unix-socket",
      socket,
      `http://shop${path}`,
    ]);
  try {
    await expect(() => visit("/api/authors/")).toPass();
    for (let round = 0; round < 15; round++)
      await Promise.all(["/api/books/", "/catalogue/"].map(visit));
    await page.setViewportSize({ width: 1366, height: 650 });
    await dashboard.open(service);
    await expect(dashboard.work.first()).toContainText("operationGET");
    for (const text of [/\w+Serializer/, "blurb.html:2"])
      await expect(dashboard.heavyLines.filter({ hasText: text }).first()).toBeVisible();
    await expect(dashboard.heavyLinesPanel).not.toContainText("import ");
    const repeated = dashboard.finding(/^Repeated query.*api\/books/).first();
    await dashboard.reveal(repeated);
    await expect(repeated).toContainText("50");
    await dashboard.tab("Operations").check();
    await dashboard.operations.filter({ hasText: "api/books" }).click();
    await expect(page.getByRole("list", { name: "Queries" })).toContainText(/50× .*SELECT/);
    await dashboard.heavyLines.filter({ hasText: "BookSerializer" }).click();
    await expect(dashboard.sourceLine).toContainText(/%.*class BookSerializer/);
  } finally {
    await page.goto("about:blank");
    service.signal("SIGINT"); // its worker would outlive a kill
    await service.ended();
    await rm(folder, { recursive: true });
  }
});
