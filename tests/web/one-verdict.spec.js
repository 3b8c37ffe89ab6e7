// The page has no rule of its own: it lists what the service has found, and leads to the evidence.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { expect, test } from "./support/fixtures.js";
import {
  MEMORY_AND_LOCKS,
  OPERATIONS,
  runLiveflame,
  workload,
} from "./support/profiled-service.js";

const PATIENT = { timeout: 80_000 };

test("each kind of finding has a row, in the service's words and colour @slow", async ({
  launch,
  dashboard,
  page,
}, info) => {
  const [cwd, quota] = [info.outputDir, info.outputPath("quota.so")];
  writeFileSync(info.outputPath("cpu.stat"), "nr_periods 1\nthrottled_usec 0\n");
  execFileSync("cc", ["-shared", "-fPIC", "-o", quota, workload("quota.c"), "-ldl"]);
  const program = { endsWithInput: true, cwd, env: { LD_PRELOAD: quota } };
  const service = await launch(["--slow-after=1s"], workload("every_finding.py"), program);
  const { finding_table: table } = await service.curl("profile?mode=all&last=1");
  const found = async () => (await service.curl("findings")).findings;
  const expectFound = async (kinds) =>
    expect
      .poll(async () => (await found()).map(({ kind }) => kind), { timeout: 120_000 })
      .toEqual(expect.arrayContaining(kinds));
  const computing = ["stuck", "cpu_starved"];
  await expectFound(computing);
  for (const kind of computing) process.kill(JSON.parse(service.greeting)[kind], "SIGTERM");
  await expectFound(table.map(({ name }) => name));
  await service.post("stop"); // so that they change no more
  await dashboard.open(service);
  await page.getByRole("button", { name: /^Show \d+ more/ }).click();
  await expect(async () => {
    const rows = await dashboard.findings
      .getByRole("button")
      .evaluateAll((buttons) =>
        buttons.map(({ title, textContent, dataset }) => ({
          title,
          textContent,
          tone: dataset.tone,
        })),
      );
    const all = await found();
    for (const { name: kind, title, severity } of table) {
      const findings = all.filter((each) => each.kind === kind);
      const row = rows.find((each) => findings.some(({ summary }) => summary.endsWith(each.title)));
      expect(row?.textContent.toLowerCase(), kind).toContain(title.toLowerCase());
      expect(row.tone, kind).not.toBe(severity === "warning" ? "bad" : "warn");
    }
  }).toPass({ timeout: 30_000 });
});

test("a hung call and a killed worker, in the API, dump, a file and the page @slow", async ({
  launch,
  dashboard,
  page,
}, info) => {
  const service = await launch(["--slow-after", "2s"], OPERATIONS);
  await service.run("fork_worker", "orders", "hang");
  const worker = async () =>
    (await service.curl("processes")).processes.find(({ owner }) => !owner);
  await expect.poll(async () => (await worker())?.cpu).toBeGreaterThan(0.4);
  const { pid } = await worker();
  process.kill(pid, "SIGKILL");
  const found = async () => (await service.curl("findings")).findings;
  const kinds = ["slow_operation", "worker_died"];
  await expect
    .poll(async () => (await found()).map(({ kind }) => kind), PATIENT)
    .toEqual(expect.arrayContaining(kinds));
  const death = (await found()).find(({ kind }) => kind === "worker_died");
  expect((await runLiveflame("dump", service.url)).replace(/\s+/g, " ")).toContain(death.summary);

  const [hung, died] = [/^Slow operation\s*export/, /^Worker died/].map((text) =>
    dashboard.finding(text),
  );
  const expectListed = async () => {
    await dashboard.reveal(hung);
    await dashboard.reveal(died);
    await expect(died.getByRole("button")).toHaveAttribute("title", death.summary);
    await expect(died).toContainText(death.figure);
  };
  await dashboard.open(service, "mode=wall&last=all&list=operations");
  await expectListed();
  await expect(dashboard.operations.first()).toContainText(/^export\s*running for/);
  await dashboard.hover("export"); // although it has not moved, and Hide idle is on

  await dashboard.clickFinding(died);
  await expect(dashboard.button(`Worker ${pid}`)).toBeVisible();
  await page.waitForURL(/finding=/);
  await page.reload();
  await expect(dashboard.source).toContainText(death.summary);
  await dashboard.radio("CPU").check();
  await dashboard.openFile(await service.save("profile?mode=all", info.outputPath("it.json")));
  await expectListed();
});

test("a waiting thread leads to the lock's holder @slow", async ({ launch, dashboard, page }) => {
  const service = await launch([], MEMORY_AND_LOCKS);
  await service.run("convoy");
  await dashboard.open(service, "mode=contention&last=all");
  await expect(dashboard.heavyLines.first()).toContainText("may_leave.wait()");
  await expect(dashboard.thread("payer-0")).toContainText("behind auditor");
  await dashboard.thread("payer-0").click();
  await expect(page.locator("#lock-holder")).toContainText(/auditor holds .*in audit/);
  await dashboard.button("Its stack").click();
  await expect(dashboard.stack.filter({ hasText: "audit" })).toBeVisible();

  await dashboard.open(service);
  await dashboard.clickFinding(dashboard.finding(/^Lock contended\s*in audit/));
  await expect(dashboard.radio("Contention")).toBeChecked();
  await expect(dashboard.sourceLine).toContainText(/%.*may_leave\.wait\(\)/);
});
