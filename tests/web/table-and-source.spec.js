import { expect, test } from "./support/fixtures.js";

const shareOf = async (row, index = 0) =>
  parseFloat((await row.innerText()).match(/[\d.]+(?=%)/g)[index]);

test("the table sorts, and leads to each line's weight", async ({ program, dashboard, page }) => {
  const { functions, sourceLine, sourceLines } = dashboard;
  await program.post("stop");
  await expect(dashboard.activity).toHaveText("Stopped");
  await dashboard.open(program);
  await expect(dashboard.heavyLines.first()).toContainText(
    /burn\s*cpu_and_threads\.py:\d+\s*(sum|while)/,
  );
  const share = await dashboard.share("bake");
  await dashboard.search.fill("cpu_and_threads.py");
  await dashboard.radio("Table").check();
  await expect(functions.first()).toContainText("burn");
  const bake = dashboard.functionRow("bake");
  expect(await shareOf(bake, 1)).toBe(share);
  expect(await shareOf(bake, 0)).toBeLessThan(share / 2);

  const names = functions.locator(".row-name");
  await dashboard.button("Total").click();
  await expect(names).toContainText(["<module>", "chores", "bake", "wash"]);
  await dashboard.button("Total").click();
  await expect(names).toContainText(["wash", "bake", "chores", "<module>"]);
  await dashboard.button("Function").click();
  await expect(names).toContainText(["bake", "burn", "chores", "main", "wash"]);
  await expect(page.getByRole("columnheader", { name: "Function" })).toHaveAttribute(
    "aria-sort",
    "ascending",
  );

  await bake.click();
  await expect(sourceLine).toContainText("burn(0.3)  # the longer line");
  const { file } = (await program.curl("profile")).frames.find((it) => it.function === "bake");
  const { lines, total } = await program.curl(`source?file=${encodeURIComponent(file)}`);
  for (const code of ["burn(0.3)", "burn(0.1)"]) {
    const row = sourceLines.filter({ hasText: code });
    const number = Number(await row.locator(".line-number").textContent());
    const weight = lines.find(({ line }) => line === number).total;
    expect(await shareOf(row)).toBeCloseTo((100 * weight) / total, 0);
  }

  await dashboard.press("u", "ArrowRight");
  await expect(sourceLine).toContainText("burn(0.1)");
  await dashboard.press("Enter");
  await expect(
    page.getByRole("button", { name: /^Through cpu_and_threads\.py:\d+/ }),
  ).toBeVisible();
  await expect(dashboard.functionRow("wash")).toHaveCount(0);
  await dashboard.press("Enter", "x");
  await expect(dashboard.button("Callers and callees of bake")).toBeVisible();
  await dashboard.button("Close the source").click();
  await expect(dashboard.thread("MainThread")).toBeVisible();
});
