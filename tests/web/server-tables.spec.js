// The page learns the modes and formats from the service, and does without for the first release's files.

import { readFileSync } from "node:fs";
import { expect, test } from "./support/fixtures.js";
import { fileOf } from "./support/synthetic-profile.js";

const HEAP = {
  name: "heap",
  title: "heap",
  noun: "live memory",
  unit: "bytes",
  aggregation: "level",
  source: "threads",
  sample_weight: 1024,
};

test("a new mode in bytes and a new format need no change in the page", async ({
  launch,
  dashboard,
  page,
}) => {
  const service = await launch();
  await service.run("deliver");
  await page.routeWebSocket(/stream/, (client) => {
    const isHeap = client.url().includes("mode=heap");
    const message = (status) => ({
      ...{ type: "snapshot", seq: 0, from: 0, to: 1, threads: [], exited: [], status },
      frames: [{ id: 0, function: "load", file: "/cache.py", line: 3, first_line: 1, own: true }],
      stacks: [[0, -1, 0]],
      weights: [[0, isHeap ? 3 * 2 ** 20 : 1]],
      tasks: { total: 0, omitted: 0, gone: [], groups: [] },
      findings: { first: 0, dropped: 0, rows: [] },
    });
    service.curl("status").then((status) => {
      status.mode_table.splice(4, Infinity, HEAP);
      status.format_table = [{ name: "otlp", title: "OTLP", description: "", extension: ".pb" }];
      client.send(JSON.stringify(message(status)));
    });
  });
  await page.route(/v1\/source/, (route) => route.fulfill({ json: { text: null, note: "" } }));
  await dashboard.open(service, "mode=heap");
  await expect(dashboard.radio("Heap")).toBeChecked();
  await expect(dashboard.total).toHaveText("3 MiB of live memory");
  await dashboard.hover("load");
  await expect(dashboard.tooltip).toContainText(/Total\s*3 MiB/);
  await dashboard.graph.focus();
  await dashboard.press("1");
  await expect(dashboard.total).toContainText("CPU time");
  await dashboard.press("5", "v", "e");
  await expect(dashboard.functionRow("load")).toContainText("3 MiB");
  await expect(page.locator("#exports")).toContainText(/OTLP.*-heap\.pb .*format=otlp&mode=heap/);
});

test("files in a mode that is a level are compared whole, not by the second", async ({
  launch,
  dashboard,
  page,
}) => {
  const file = (heap, to) =>
    fileOf(
      { load: 0 },
      { modes: ["heap"], mode_table: [HEAP], to, samples: [{ stack: 0, thread: 0, heap }] },
    );
  await dashboard.open(await launch());
  await dashboard.openFile(file(5 * 2 ** 20, 10));
  await dashboard.button("Compare").click();
  await dashboard.give(page.getByRole("button", { name: "With a saved file" }), file(2 ** 20, 500));
  await expect(dashboard.heavyLines).toHaveText([/^\+4 MiB\s*load/]);
});

test("a link to a mode that the service lacks opens the first", async ({ launch, dashboard }) => {
  await dashboard.open(await launch(), "mode=no-such&nest=true");
  await expect(dashboard.radio("CPU")).toBeChecked();
  await expect(dashboard.bounds).not.toBeEmpty();
});

test("a file of the first release has the numbers that its own page showed", async ({
  launch,
  dashboard,
  page,
}) => {
  const read = (name) => readFileSync(new URL(`first-release/${name}`, import.meta.url));
  await dashboard.open(await launch());
  await dashboard.openFile({ name: "old.json", buffer: read("profile.json") });
  await page.waitForURL(/file=/);
  const file = /file=[^&]*/.exec(page.url())[0];
  for (const [fragment, { total, rows }] of Object.entries(JSON.parse(read("shown.json")))) {
    await page.evaluate((hash) => (location.hash = hash), `${file}&${fragment}`);
    await expect(dashboard.total).toHaveText(total);
    for (const [name, ...figures] of rows) {
      await expect(dashboard.functionRow(name).first().locator(".of-self, .of-total")).toHaveText(
        figures,
      );
    }
  }
  await expect(dashboard.findings).toHaveText([/^Loop blocked\s*in hold_the_loop/]);
});
