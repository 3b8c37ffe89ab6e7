// The page as a user meets it: by label, by pointer, and by the pixels on the canvas.

import { expect } from "@playwright/test";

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
    this.waits = page.getByRole("region", { name: "Task time" });
    this.findings = page.getByRole("region", { name: "Findings" }).getByRole("group");
  }

  async open({ url }) {
    await this.page.goto(url);
    await expect(this.activity).toHaveText(/Sampling|Stopped/);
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
    }).toPass({ timeout: 20_000 }); // a live frame may move away in between
  }

  async click(name) {
    await this.hover(name);
    await this.page.mouse.down();
    await this.page.mouse.up();
    await expect(this.crumbs.getByRole("button").last()).toHaveText(name);
  }

  /** The hovered frame's "total" or "self" time, in milliseconds. */
  async hoveredTime(field) {
    const [number, unit] = (await this.page.locator(`#tooltip-${field}`).textContent()).split(" ");
    return number * ({ µs: 0.001, ms: 1, s: 1000 }[unit] ?? 0);
  }
}
