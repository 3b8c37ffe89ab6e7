// What the page costs the browser and the service. Run it alone: `npm run bench`.

import { readFileSync, readdirSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "../support/fixtures.js";
import { DEMO } from "../support/profiled-service.js";
import { firstProfile, report, threadClock } from "./measure.js";

const LARGE_TREE = fileURLToPath(new URL("../programs/large_tree.py", import.meta.url));
const NODES = 100_000;
const FRAMES = 40;
const STREAM_SECONDS = Number(process.env.STREAM_SECONDS ?? 240);
const COST_SECONDS = 30;

test.use({ viewport: { width: 1440, height: 900 } });

/** Runs in the page: does one thing in each frame, as a user's hand would. */
async function animate([what, count]) {
  const [graph, spacer, search, table] = ["graph", "graph-spacer", "search", "functions"].map(
    (id) => document.getElementById(id),
  );
  const { left, top, width } = graph.getBoundingClientRect();
  const point = (type, x, y) =>
    spacer.dispatchEvent(new PointerEvent(type, { clientX: left + x * width, clientY: top + y }));
  const steps = {
    hover: (step) => point("pointermove", step / count, 130),
    scroll: (step) => (graph.scrollTop = table.scrollTop = 3 * step + 3),
    zoom: (step) => {
      point("pointerdown", step / count / 2, step % 2 ? 10 : 130);
      point("click", 0, 0);
    },
    search: (step) => {
      search.value = step === count - 1 ? "" : `step_${step}`;
      search.dispatchEvent(new Event("input"));
    },
  };
  for (let step = 0; step < count; step++) {
    steps[what](step);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  }
  point("pointerleave", 0, 0);
  graph.scrollTop = 0;
}

test("100,000 nodes", async ({ launch, dashboard, page }, info) => {
  const service = await launch(["--hz", "250", "--profiler-memory", "256MiB"], LARGE_TREE);
  await service.run("fixed_paths");
  const nodes = async () => (await service.curl("profile")).stacks.length;
  await expect.poll(nodes, { timeout: 600_000, intervals: [5000] }).toBeGreaterThan(NODES);
  await service.post("stop");
  console.log(`${await nodes()} nodes`);
  const path = await service.save("profile?mode=all&format=html", info.outputPath("page.html"));

  for (const [name, url] of [
    ["an offline page", `file://${path}`],
    ["the live page", `${service.url}#last=all`],
  ]) {
    await page.goto("about:blank");
    await page.goto(url, { waitUntil: "commit" });
    await page.evaluate(firstProfile);
    report(`open ${name}, by the clock`, await page.evaluate(() => performance.now()), "ms", 1000);
  }

  const clock = await threadClock(page);
  await dashboard.button("Freeze").click();
  for (const [view, ...gestures] of [
    ["Top down", "hover", "scroll", "zoom", "search"],
    ["Inverted", "hover", "scroll", "zoom", "search"],
    ["Table", "scroll", "search"],
  ]) {
    await dashboard.radio(view).check();
    await dashboard.drawn();
    for (const gesture of gestures) {
      const before = await clock();
      await page.evaluate(animate, [gesture, FRAMES]);
      report(`${view}: ${gesture}`, ((await clock()) - before) / FRAMES, "ms a frame", 16);
    }
  }

  let messages = 0;
  page.on("websocket", (socket) => socket.on("framereceived", () => messages++));
  await service.post("start");
  await dashboard.button("Go live").click();
  for (const view of ["Top down", "Inverted", "Table"]) {
    await dashboard.radio(view).check();
    const skip = async (count) => {
      for (const end = messages + count; messages < end;) await setTimeout(20);
    };
    await skip(8);
    const [before, first] = [await clock(), messages];
    await skip(FRAMES);
    report(
      `${view}: new samples`,
      ((await clock()) - before) / (messages - first),
      "ms a frame",
      16,
    );
  }
});

test("a long stream of ever new stacks", async ({ launch, dashboard, page }) => {
  const service = await launch(["--hz", "250"], LARGE_TREE);
  await service.run("churn");
  await dashboard.open(service, "last=10");
  const session = await page.context().newCDPSession(page);
  const [heaps, elements] = [[], []];
  for (const end = Date.now() + 1000 * STREAM_SECONDS; Date.now() < end;) {
    await setTimeout(2000);
    await session.send("HeapProfiler.collectGarbage");
    const { usedSize, backingStorageSize } = await session.send("Runtime.getHeapUsage");
    heaps.push((usedSize + backingStorageSize) / 2 ** 20);
    elements.push((await session.send("Memory.getDOMCounters")).nodes);
  }
  // The tree grows until it is renewed, so it is the peaks that must not rise.
  for (const [name, values] of [
    ["heap, MiB", heaps],
    ["DOM nodes", elements],
  ]) {
    const half = Math.floor(values.length / 2);
    const [early, late] = [values.slice(0, half), values.slice(half)].map((part) =>
      Math.max(...part),
    );
    report(
      `peak ${name}: ${early.toFixed(0)}, then ${late.toFixed(0)}`,
      late / early,
      "times",
      1.25,
    );
  }
});

/** The seconds of CPU that the server's thread has used. */
function serverSeconds(pid) {
  const read = (id, name) => readFileSync(`/proc/${pid}/task/${id}/${name}`, "utf8");
  const id = readdirSync(`/proc/${pid}/task`).find(
    (task) => read(task, "comm") === "liveflame-serve\n",
  );
  return parseInt(read(id, "schedstat")) / 1e9;
}

test("an open page on the demo", async ({ launch, dashboard, page }) => {
  const service = await launch([], DEMO);
  const session = await page.context().newCDPSession(page);
  await session.send("Network.enable");
  let bytes = 0;
  session.on("Network.loadingFinished", (event) => (bytes += event.encodedDataLength));
  session.on(
    "Network.webSocketFrameReceived",
    ({ response }) => (bytes += response.payloadData.length),
  );
  const measure = async () => {
    const [seconds, sent] = [serverSeconds(service.pid), bytes];
    await setTimeout(1000 * COST_SECONDS);
    return [serverSeconds(service.pid) - seconds, bytes - sent].map((sum) => sum / COST_SECONDS);
  };
  await measure(); // so that time leaves the window as well
  const [alone] = await measure();
  for (const [name, fragment] of [
    ["as it opens", ""],
    ["wall, lanes and operations", "mode=wall&lanes=true&list=operations"],
  ]) {
    await dashboard.open(service, fragment);
    await setTimeout(3000);
    const [share, rate] = await measure();
    report(`server CPU, ${name}`, 100 * (share - alone), "% of a core", 0.5);
    report(`traffic, ${name}`, rate / 1000, "KB/s", 20);
  }
});
