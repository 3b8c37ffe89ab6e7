// A seeded walk through windows, filters, modes, Freeze, Back, reload and restart. After each step
// the total on screen must be that of the API, of the link and of the export.

import { readFile } from "node:fs/promises";
import { formatWeight } from "../../web/base/formatting.js";
import { Dashboard } from "./support/dashboard-page.js";
import { expect, test } from "./support/fixtures.js";
import { OPERATIONS } from "./support/profiled-service.js";
import { seededRandom } from "./support/synthetic-profile.js";

/** Each move is made once in a round, in an order of the seed's. */
const ROUNDS = Number(process.env.WALK_ROUNDS ?? 2);
const SEED = Number(process.env.WALK_SEED ?? 20_261);

test.use({ expectedErrors: /^WebSocket connection to|^Failed to load resource/ });

/** What the page would write for that weight, before " of CPU time". */
const figureOf = (weight) => (weight ? formatWeight(weight) : "");
const sumOf = (samples, mode) => samples.reduce((sum, sample) => sum + (sample[mode] ?? 0), 0);
const figureOn = async ({ total }) => (await total.textContent()).split(" of ")[0];

/** The API's parameters for a link, read without the page's code. */
function parametersOf(link) {
  const fields = new URLSearchParams(new URL(link).hash.slice(1));
  const [from, to] = fields.get("window").split("-");
  const thread = /^\d+-(\d+)/.exec(fields.get("thread"))?.[1];
  const all = { from, to, thread, pid: fields.get("pid"), label: fields.get("label") };
  return {
    mode: fields.get("mode") ?? "cpu",
    ...Object.fromEntries(Object.entries(all).filter(([, it]) => it)),
  };
}

class Walk {
  constructor(launch, dashboard, viewer) {
    Object.assign(this, { launch, dashboard, viewer, page: dashboard.page });
    this.random = seededRandom(SEED);
  }

  pick(choices) {
    return choices[Math.floor(this.random() * choices.length)];
  }

  /** Sampling is stopped between moves, so that even a sliding window has one answer. */
  async startService(...options) {
    this.service = await this.launch(options, OPERATIONS);
    await this.service.run("fork_worker", "orders", "refund");
    await this.service.post("stop");
  }

  async clickAnyRow(tab, rows) {
    await this.dashboard.tab(tab).check();
    await this.dashboard.drawn();
    await (this.pick(await rows.all()) ?? this.dashboard.tab(tab)).click();
  }

  async pressOnGraph(key) {
    await this.page.getByRole("heading", { name: "liveflame", exact: true }).click();
    await this.dashboard.press(key);
  }

  async download(name) {
    const file = this.page.waitForEvent("download");
    await this.page.getByRole("button", { name }).click();
    return readFile(await (await file).path(), "utf8");
  }

  moves = {
    mode: () => this.dashboard.radio(this.pick(["CPU", "Wall", "GIL"])).check(),
    window: () =>
      this.page.getByLabel("Window", { exact: true }).selectOption(this.pick(["10", "60", ""])),
    shift: () => this.pressOnGraph(this.pick(["[", "{", "}"])),
    shape: () => this.pressOnGraph(this.pick(["i", "l", "m", "v"])),
    operation: () => this.clickAnyRow("Operations", this.dashboard.operations),
    worker: () => this.clickAnyRow("Workers", this.dashboard.workers),
    thread: () => this.clickAnyRow("Threads", this.dashboard.threads),
    undo: () => this.pressOnGraph("Escape"),
    back: async () => {
      if (await this.page.evaluate(() => navigation.canGoBack)) await this.page.goBack();
    },
    reload: () => this.page.reload(),
    freezeWhileSampling: async () => {
      await this.pressOnGraph("r");
      await this.service.post("start");
      await expect(this.dashboard.activity).toHaveText("Sampling");
      await this.service.run("orders");
      await this.dashboard.button("Freeze").click();
      await this.service.run("orders");
      await this.service.post("stop");
    },
    restart: async () => {
      const wasFixed = await this.dashboard.button("Go live").isVisible();
      const figure = await figureOn(this.dashboard);
      await this.service.kill();
      await this.startService("--port", this.service.port);
      await expect(this.page.getByText("The service restarted at")).toBeVisible();
      await expect(this.dashboard.activity).toHaveText(wasFixed ? "Saved profile" : "Stopped");
      if (wasFixed) await expect.poll(() => figureOn(this.dashboard)).toBe(figure);
      await this.dashboard.button("Dismiss").click();
    },
  };

  /** What the page kept of an earlier run has no API, but is saved as it is shown. */
  async checkKeptRun() {
    const { dashboard } = this;
    await dashboard.button("Export").click();
    const { samples, modes } = JSON.parse(await this.download("What is on this page"));
    await expect.poll(() => figureOn(dashboard)).toBe(figureOf(sumOf(samples, modes[0])));
    await dashboard.button("Back to the service").click();
  }

  async check() {
    const { dashboard, page, viewer } = this;
    await dashboard.drawn();
    await expect(dashboard.activity).toHaveText(/Stopped|Saved profile/);
    if (await dashboard.button("Back to the service").isVisible()) await this.checkKeptRun();
    await dashboard.button("Export").click();
    let figure, link;
    await expect(async () => {
      link = await page.locator("#view-link").textContent();
      const parameters = parametersOf(link);
      const { samples } = await this.service.curl(`profile?${new URLSearchParams(parameters)}`);
      figure = figureOf(sumOf(samples, parameters.mode));
      expect(await figureOn(dashboard), link).toBe(figure);
    }).toPass({ timeout: 30_000 });

    const weights = (await this.download("Folded stacks")).match(/\d+$/gm) ?? [];
    expect(figureOf(weights.reduce((sum, weight) => sum + Number(weight), 0)), link).toBe(figure);
    await viewer.open(this.service, link.split("#")[1]);
    await expect(viewer.bounds).not.toBeEmpty();
    await expect.poll(() => figureOn(viewer), link).toBe(figure);
    await viewer.page.goto("about:blank");
  }
}

test("the screen, the API, the link and the export agree @slow", async ({
  launch,
  dashboard,
  context,
}) => {
  const walk = new Walk(launch, dashboard, new Dashboard(await context.newPage()));
  await walk.startService();
  await dashboard.open(walk.service, "last=all&idle=true&startup=true"); // files hide nothing
  for (let round = 0; round < ROUNDS; round++) {
    const order = Object.keys(walk.moves).map((name) => [walk.random(), name]);
    for (const [, name] of order.sort(([a], [b]) => a - b)) {
      await test.step(`${name}, in round ${round}`, async () => {
        await walk.moves[name]();
        await walk.check();
      });
    }
  }
});
