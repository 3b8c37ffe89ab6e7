import { execFile } from "node:child_process";
import { mkdir, readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "./support/fixtures.js";
import { OPERATIONS } from "./support/profiled-service.js";

test("the address holds the whole view, and Back undoes @slow", async ({
  program,
  dashboard,
  page,
}) => {
  await program.post("stop");
  await dashboard.radio("Wall").check();
  await dashboard.checkbox("My code").check();
  await dashboard.thread("MainThread").click();
  await dashboard.button("Freeze").click();
  await dashboard.click("bake");
  await dashboard.button("Source").click();
  await expect(dashboard.sourceLine).toContainText("burn(0.3)");
  await dashboard.search.fill("burn");
  await expect.poll(() => page.url()).toContain("search=burn");
  const address = page.url();

  await dashboard.open(program, address.split("#")[1]);
  await expect(dashboard.total).toContainText("wall time");
  await expect(dashboard.checkbox("My code")).toBeChecked();
  await expect(dashboard.button("Thread MainThread")).toBeVisible();
  await expect(dashboard.button("Go live")).toBeVisible();
  await expect(dashboard.crumbs.getByRole("button").last()).toHaveText("bake");
  await expect(dashboard.sourceLine).toContainText("burn(0.3)");
  await expect(dashboard.search).toHaveValue("burn");

  await dashboard.radio("Table").check();
  await expect.poll(() => page.url()).toContain("view=table");
  await page.goBack();
  await expect(dashboard.radio("Top down")).toBeChecked();
  expect(page.url()).toBe(address);
});

test("each export is a click, and its command works too", async ({ program, dashboard }, info) => {
  const { page } = dashboard;
  await program.run("courier");
  await dashboard.thread("courier").click();
  await mkdir(info.outputDir, { recursive: true });
  for (const [name, ending, mark] of [
    ["Offline page", ".html", 'id="profile"'],
    ["JSON profile", ".json", '"nested_tasks"'],
    ["pprof", ".pb.gz", "cpu"],
    ["speedscope", ".speedscope.json", "speedscope.app"],
    ["Folded stacks", ".folded", ";deliver ("],
    ["Text report", ".txt", "cpu_and_threads.py"],
  ]) {
    await dashboard.button("Export").click();
    const button = page.getByRole("button", { name: new RegExp(`^${name}`) });
    const code = page.getByRole("listitem").filter({ has: button }).getByRole("code");
    await expect(code).toContainText("curl");
    const env = { ...process.env, no_proxy: "*" };
    const command = await code.textContent();
    await promisify(execFile)("sh", ["-c", command], { cwd: info.outputDir, env });
    const [file] = await Promise.all([page.waitForEvent("download"), button.click()]);
    const names = [file.suggestedFilename(), / -o (\S+)/.exec(command)[1]];
    for (const each of names)
      expect(each).toMatch(new RegExp(`^liveflame-cpu_and_threads.py-\\d{8}-\\d{6}.*${ending}$`));
    for (const path of [await file.path(), info.outputPath(names[1])]) {
      const bytes = await readFile(path);
      const text = String(ending === ".pb.gz" ? gunzipSync(bytes) : bytes);
      const has = (word) => text.includes(word);
      expect([has(mark), has("burn"), /\bbake\b/.test(text)], name).toEqual([true, true, false]);
    }
  }
});

test("format=html works offline", async ({ launch, dashboard }, info) => {
  const { page } = dashboard;
  const service = await launch([], OPERATIONS);
  await service.run("orders", "refund");
  const path = await service.save("profile?format=html", info.outputPath("page.html"));
  await service.kill();
  const requests = [];
  page.on("request", (request) => /^(http|ws)/.test(request.url()) && requests.push(request.url()));
  await page.goto(pathToFileURL(path).href);
  await expect(dashboard.activity).toHaveText("Saved profile");
  await expect(dashboard.button("Stop")).toBeHidden();
  await expect(dashboard.thread("MainThread")).toBeVisible();
  await expect(dashboard.timeline.locator("[data-track=cpu] .area")).toBeVisible();
  await dashboard.hover("price");
  await dashboard.tab("Operations").check();
  await dashboard.operations.filter({ hasText: "refund" }).click();
  await dashboard.expectNoMatch("price");
  await dashboard.radio("Wall").check();
  await expect(dashboard.heavyLinesPanel).toContainText("wall time"); // its rows change places
  await dashboard.heavyLines.filter({ hasText: "ask_the_bank" }).click();
  await expect(dashboard.source).toContainText("holds no source code");
  await expect(dashboard.sourceLine).toContainText(/%.*in ask_the_bank/);
  await expect.poll(() => page.url()).toContain("mode=wall");
  expect(requests).toEqual([]);
});

test("a saved file opens, and a bad one is named", async ({ program, dashboard, page }, info) => {
  const read = async (query) =>
    readFile(await program.save(`profile?${query}`, info.outputPath("f")));
  const good = await read("mode=all");
  const edited = (change) => Buffer.from(JSON.stringify({ ...JSON.parse(good), ...change }));
  const open = (buffer) => dashboard.give(dashboard.button("Open"), { name: "it.json", buffer });
  await program.run("deliver");
  for (const [buffer, cause] of [
    [Buffer.alloc(0), "it.json is empty"],
    [good.subarray(0, good.length / 2), "is cut short or damaged"],
    [gzipSync(good), "is gzipped"],
    [await read("format=speedscope"), "is for speedscope"],
    [await read("format=folded"), "holds folded stacks"],
    [Buffer.from("[1, 2]"), "is not a liveflame profile"],
    [edited({ version: 2 }), "needs a newer liveflame"],
    [edited({ stacks: [[5, 0]] }), "is damaged: stacks[0][0] should be an earlier stack"],
  ]) {
    await open(buffer);
    await expect(page.getByRole("alert")).toContainText(cause);
    await expect(dashboard.activity).toHaveText("Sampling");
  }

  await open(Buffer.from(`\ufeff${good}`, "utf16le")); // as PowerShell saves it
  await expect(dashboard.activity).toHaveText("Saved profile");
  await expect(page.getByRole("alert")).toHaveCount(0);
  await dashboard.hover("bake");
  await dashboard.expectNoMatch("deliver");
  await dashboard.button("Back to the service").click();
  await dashboard.hover("deliver");

  const dataTransfer = await page.evaluateHandle(
    (text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], "dropped.json"));
      return transfer;
    },
    String(await read("mode=wall")),
  );
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await expect(page.getByRole("banner")).toContainText("dropped.json");
  await expect(dashboard.total).toContainText("wall time");
  await expect(dashboard.radio("CPU")).toBeDisabled();
});

test("the export menu opens with the present view's link", async ({ program, dashboard, page }) => {
  await dashboard.radio("Wall").check();
  const link = await page.locator("#exports").evaluate((menu) => {
    menu.showPopover();
    return menu.querySelector("#view-link").textContent;
  });
  expect(link).toContain(program.url);
  expect(link).toContain("mode=wall");
});
