// The page's first paint on a real Django site's profile, and on ten copies of that site at once.
// A copy has frames of its own, so the tree, the frames and the samples all grow tenfold.

import { readFile, writeFile } from "node:fs/promises";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "../support/fixtures.js";
import { firstProfile, report, threadClock } from "./measure.js";

const WORKLOADS = fileURLToPath(new URL("../../workloads", import.meta.url));
const LOAD_SECONDS = Number(process.env.LOAD_SECONDS ?? 60);
const RUNS = 5;
const EMBEDDED = /(?<=id="profile">)\{[^<]*/;

test.use({ viewport: { width: 1440, height: 900 } });

const renamed = (frame, copy) => ({ ...frame, function: frame.function + (copy || "") });
const shifted = (index, by) => (index < 0 ? index : index + by);
const repeat = (rows, copies, change) =>
  Array.from({ length: copies }, (_, copy) => rows.map((row) => change(row, copy))).flat();

function multiplyProfile(profile, copies) {
  const [frames, stacks] = [profile.frames.length, profile.stacks.length];
  return {
    ...profile,
    frames: repeat(profile.frames, copies, renamed),
    stacks: repeat(profile.stacks, copies, ([parent, frame], n) => [
      shifted(parent, n * stacks),
      frame + n * frames,
    ]),
    samples: repeat(profile.samples, copies, (row, n) => ({
      ...row,
      stack: shifted(row.stack, n * stacks),
    })),
  };
}

function multiplySnapshot(message, copies) {
  const frames = 1 + Math.max(...message.frames.map(({ id }) => id));
  const stacks = 1 + message.stacks.reduce((most, [id]) => Math.max(most, id), 0);
  return {
    ...message,
    frames: repeat(message.frames, copies, (row, n) => ({
      ...renamed(row, n),
      id: row.id + n * frames,
    })),
    stacks: repeat(message.stacks, copies, ([id, parent, frame], n) => [
      id + n * stacks,
      shifted(parent, n * stacks),
      frame + n * frames,
    ]),
    weights: repeat(message.weights, copies, ([id, weight], n) => [
      shifted(id, n * stacks),
      weight,
    ]),
  };
}

/** The median CPU time of the page's thread, and the least time by the clock, in milliseconds. */
async function timeFirstPaint(context, url, snapshot) {
  const [cpu, clock] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    const page = await context.newPage();
    if (snapshot) await page.routeWebSocket(/stream/, (client) => client.send(snapshot));
    const threadTime = await threadClock(page);
    await page.goto(url, { waitUntil: "commit" });
    await page.evaluate(firstProfile);
    clock.push(await page.evaluate(() => performance.now()));
    cpu.push(await threadTime());
    await page.close();
  }
  return { cpu: cpu.sort((a, b) => a - b)[RUNS >> 1], clock: Math.min(...clock) };
}

test("first paint of bookshop.py", async ({ launch, context, page }, info) => {
  const socketPath = join(tmpdir(), `liveflame-bookshop-${process.pid}.sock`);
  const args = [
    "--workers",
    "2",
    "--bind",
    `unix:${socketPath}`,
    "--chdir",
    WORKLOADS,
    "bookshop:application",
  ];
  const service = await launch([], join(dirname(process.env.PYTHON), "gunicorn"), {
    args,
    greets: false,
  });
  const visit = (path) =>
    new Promise((resolve, reject) =>
      get({ socketPath, path }, (reply) => reply.resume().on("end", resolve)).on("error", reject),
    );
  await expect(() => visit("/api/authors/")).toPass();
  for (const end = Date.now() + 1000 * LOAD_SECONDS; Date.now() < end;) {
    for (const path of ["/api/books/", "/api/authors/", "/catalogue/"]) await visit(path);
  }
  await service.post("stop");
  const html = await readFile(
    await service.save("profile?format=html", info.outputPath("page.html")),
    "utf8",
  );
  const profile = JSON.parse(EMBEDDED.exec(html)[0]);
  const received = page.waitForEvent("websocket").then((it) => it.waitForEvent("framereceived"));
  await page.goto(`${service.url}#last=all`);
  const snapshot = JSON.parse((await received).payload);
  await page.close();

  for (const copies of [1, 10]) {
    const saved = multiplyProfile(profile, copies);
    const json = JSON.stringify(saved).replaceAll("<", "\\u003c");
    const path = info.outputPath(`page-${copies}.html`);
    await writeFile(
      path,
      html.replace(EMBEDDED, () => json),
    );
    console.log(
      `x${copies}: ${saved.stacks.length} nodes, ${saved.frames.length} frames, ${json.length} bytes`,
    );
    for (const [name, url, message] of [
      ["live page", `${service.url}#last=all`, JSON.stringify(multiplySnapshot(snapshot, copies))],
      ["offline page", `file://${path}`],
      ["offline page, wall time", `file://${path}#mode=wall`],
    ]) {
      const { cpu, clock } = await timeFirstPaint(context, url, message);
      report(`x${copies} ${name} (${clock.toFixed(0)} ms by the clock)`, cpu, "ms of CPU", 1000);
    }
  }
  service.signal("SIGTERM"); // so that gunicorn ends its workers
  await service.ended();
});
