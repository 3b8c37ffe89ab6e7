// The page as a user meets it: by label, by pointer, and by the pixels on the canvas.

import { expect } from "@playwright/test";
import { formatWeight, formatWindow } from "../../../web/base/formatting.js";

/** Runs in the page: the middle of the widest run of highlighted pixels, topmost first. */
function findHighlight(canvas) {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  const read = (...area) => new Uint32Array(copy.getImageData(...area).data.buffer);
  copy.fillStyle = getComputedStyle(document.getElementById("matched")).backgroundColor;
  copy.fillRect(0, 0, 1, 1);
  const [colour] = read(0, 0, 1, 1);
  copy.reset();
  copy.drawImage(canvas, 0, 0);
  const pixels = read(0, 0, canvas.width, canvas.height);
  let best = { length: 0 };
  let length = 0;
  pixels.forEach((pixel, index) => {
    length = pixel === colour ? length + 1 : 0;
    if (length > best.length) best = { length, index };
  });
  if (best.length === 0) return null;
  const { left, top } = canvas.getBoundingClientRect();
  return {
    x: left + ((best.index % canvas.width) - best.length / 2) / devicePixelRatio,
    y: top + Math.floor(best.index / canvas.width) / devicePixelRatio,
    width: best.length / devicePixelRatio,
  };
}

/** Runs in the page: the colours of `count` pixels from a point rightwards. */
function readPixels(canvas, { x, y, count }) {
  const { left, top } = canvas.getBoundingClientRect();
  const copy = new OffscreenCanvas(count, 1).getContext("2d");
  const at = [x - left, y - top].map((length) => -Math.round(length * devicePixelRatio));
  copy.drawImage(canvas, ...at);
  return Array.from({ length: count }, (_, index) => [...copy.getImageData(index, 0, 1, 1).data]);
}

export class Dashboard {
  constructor(page) {
    this.page = page;
    this.canvas = page.locator("canvas");
    this.graph = page.getByRole("application");
    this.tooltip = page.getByRole("tooltip");
    this.hoveredName = page.locator("#tooltip-name");
    this.activity = page.getByRole("status", { name: "Profiler" });
    this.search = page.getByRole("searchbox", { name: "Search functions" });
    this.matched = page.locator("#matched");
    this.total = page.locator("#total");
    this.bounds = page.locator("#bounds");
    this.crumbs = page.getByRole("navigation", { name: "Zoom" });
    this.empty = page.locator("#empty");
    this.threads = page.getByRole("listbox", { name: "Threads" }).getByRole("option");
    this.stack = page.getByRole("list", { name: "Current stack" }).getByRole("listitem");
    this.tasks = page.getByRole("tree", { name: "Tasks" }).getByRole("treeitem");
    this.taskNames = this.tasks.locator(".row-name");
    this.taskSearch = page.getByLabel("Find tasks");
    this.chain = page.getByRole("list", { name: "Await chain" }).getByRole("listitem");
    this.drawer = page.getByRole("region", { name: "Thread lanes" });
    this.lanes = page.getByRole("listbox", { name: "Lanes" }).getByRole("option");
    this.native = page.getByRole("switch", { name: "Native frames" });
    this.findings = page.getByRole("region", { name: "Findings" }).getByRole("listitem");
    this.heavyLinesPanel = page.getByRole("region", { name: /^Where|^What grew/ });
    this.heavyLines = this.heavyLinesPanel.getByRole("listitem");
    this.work = page.getByRole("region", { name: "What it works on" }).getByRole("listitem");
    this.weightsNote = page.locator("#weights-note");
    this.timeline = page.getByRole("region", { name: "Timeline" });
    this.comparison = page.getByRole("region", { name: "Comparison" });
    this.functions = page
      .getByRole("grid", { name: "Functions" })
      .getByRole("rowgroup")
      .getByRole("row");
    this.source = page.getByRole("region", { name: "Source" });
    this.sourceLines = this.source.getByRole("option");
    this.sourceLine = this.source.getByRole("option", { selected: true });
    this.operations = page.getByRole("listbox", { name: "Operations" }).getByRole("option");
    this.calls = page.getByRole("list", { name: "Slowest calls" }).getByRole("button");
    this.workers = page.getByRole("listbox", { name: "Workers" }).getByRole("option");
  }

  /** Loads the page afresh. On a starved machine, samples would leave the usual window. */
  async open({ url }, fragment = "last=all") {
    if (this.page.url().startsWith(url)) await this.page.goto("about:blank");
    await this.page.goto(url + (fragment && `#${fragment}`));
    await expect(this.activity).toHaveText(/Sampling|Stopped/);
  }

  /** Clicks a button that asks for a file, and gives it one: a path, or a name and a buffer. */
  async give(button, file) {
    const [chooser] = await Promise.all([this.page.waitForEvent("filechooser"), button.click()]);
    await chooser.setFiles(file.buffer ? { mimeType: "application/json", ...file } : file);
  }

  /** Opens a saved file, on a page that shows the service. */
  async openFile(file) {
    await this.give(this.button("Open"), file);
    await expect(this.activity).toHaveText("Saved profile");
    await expect(this.total).not.toBeEmpty();
  }

  /** Has `change` edit each message of the stream in place, before the page gets it. */
  editStream(change) {
    return this.page.routeWebSocket(/stream/, (client) => {
      client.connectToServer().onMessage((text) => {
        const message = JSON.parse(text);
        change(message);
        client.send(JSON.stringify(message));
      });
    });
  }

  /** Drags over the timeline between two times. `span` is what the timeline covers. */
  async drag({ from, to }, span, track = this.timeline.locator("[data-track=cpu]")) {
    await expect(this.timeline.locator("#axis span")).not.toHaveCount(0);
    const { x, width } = await this.page.locator("#brush").boundingBox();
    const { y, height } = await track.boundingBox();
    const xOf = (time) => x + (width * (time - span.from)) / (span.to - span.from);
    await this.page.mouse.move(xOf(from + 0.2), y + height / 2);
    await this.page.mouse.down();
    await this.page.mouse.move(xOf(to - 0.2), y + height / 2);
    await this.page.mouse.up();
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.drawn();
    }
  }

  checkbox(name) {
    return this.page.getByRole("checkbox", { name, exact: true });
  }

  /** One of the tabs of the side panel. */
  tab(name) {
    return this.page.getByRole("radiogroup", { name: "List" }).getByRole("radio", { name });
  }

  finding(text) {
    return this.findings.filter({ hasText: text });
  }

  functionRow(name) {
    return this.functions.filter({ has: this.page.getByText(name, { exact: true }) });
  }

  /** Returns once that finding is listed, whatever else a starved machine has brought about. */
  async reveal(finding) {
    const more = this.page.getByRole("button", { name: /^Show \d+ more/ });
    await expect(async () => {
      const isHidden = (await finding.count()) === 0 && (await more.isVisible());
      if (isHidden) await more.click({ timeout: 5000 });
      expect(await finding.count()).toBeGreaterThan(0);
    }).toPass({ timeout: 80_000 });
  }

  /** A new finding can take the row that the locator has found, unless the pointer holds the order. */
  async clickFinding(finding) {
    await this.reveal(finding);
    await this.findings.first().hover();
    await finding.click();
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  radio(name) {
    return this.page.getByRole("radio", { name, exact: true });
  }

  thread(name) {
    return this.threads.filter({ has: this.page.getByText(name, { exact: true }) });
  }

  lane(name) {
    return this.lanes.filter({ has: this.page.getByText(name, { exact: true }) });
  }

  task(name) {
    return this.tasks.filter({ has: this.page.getByText(name, { exact: true }) });
  }

  /** Returns once what has been typed or clicked so far is drawn. */
  drawn() {
    return this.page.evaluate(() => new Promise(requestAnimationFrame));
  }

  /** Returns the fixed window on view, once its last bucket has ended and the page shows all of it. */
  async windowComplete(service) {
    await this.page.waitForURL(/window=/);
    const [from, to] = /window=([\d.]+)-([\d.]+)/.exec(this.page.url()).slice(1).map(Number);
    await service.nextSecond();
    const { samples } = await service.curl(`profile?from=${from}&to=${to}`);
    const cpu = samples.reduce((sum, sample) => sum + sample.cpu, 0);
    await expect(this.total).toHaveText(`${formatWeight(cpu)} of CPU time`);
    await expect(this.bounds).toHaveText(formatWindow(from, to));
    return { from, to, cpu };
  }

  picture() {
    return this.canvas.evaluate((canvas) => canvas.toDataURL());
  }

  pixels(point, count = 1) {
    return this.canvas.evaluate(readPixels, { ...point, count });
  }

  /** Searches, and returns the percentage that the page says has matched. */
  async share(text) {
    await this.search.fill(text);
    await this.drawn();
    return parseFloat(await this.matched.textContent()) || 0;
  }

  /**
   * The same, of the time in Python frames. On a starved machine the markers can take half of the
   * whole: the profiler's cost stays while the program's CPU time shrinks.
   */
  async pythonShare(text) {
    const python = await this.share(".py");
    return python && (100 * (await this.share(text))) / python;
  }

  async expectNoMatch(text) {
    await this.search.fill(text);
    await this.drawn();
    await expect(this.matched).toHaveText("no match");
  }

  /** Where the widest frame of that name is drawn: a point near its top edge, and its width. */
  async locate(name) {
    await this.page.mouse.move(0, 0);
    await this.search.fill(name);
    await this.drawn();
    let place;
    await expect
      .poll(async () => (place = await this.canvas.evaluate(findHighlight)), `${name} is drawn`)
      .not.toBeNull();
    await this.search.fill("");
    await this.drawn();
    return place;
  }

  async hover(name) {
    await expect(async () => {
      const { x, y } = await this.locate(name);
      await this.page.mouse.move(x, y + 5);
      await expect(this.hoveredName).toContainText(name, { timeout: 1000 });
      await expect(this.tooltip).toBeVisible({ timeout: 1000 });
    }).toPass({ timeout: 40_000 }); // a live frame may move away in between
  }

  async click(name) {
    await this.hover(name);
    await this.page.mouse.down();
    await this.page.mouse.up();
    await expect(this.crumbs.getByRole("button").last()).toHaveText(name);
  }

  /** The hovered frame's "total" or "self" time, in milliseconds. */
  async hoveredTime(field) {
    const row = this.tooltip.locator(".weights > div").nth(["total", "self"].indexOf(field));
    const [number, unit] = (await row.locator("> span").last().textContent()).split(" ");
    return number * ({ µs: 0.001, ms: 1, s: 1000 }[unit] ?? 0);
  }
}
