// visitor.js URL: holds the dashboard open in Chromium, or shuts it, as the lines on stdin say.
// After each of `open`, `count` and `shut` it prints the bytes that the server has sent so far.
// After `paint` it prints the milliseconds that a new page took to draw a frame of Django's.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { chromium } from "@playwright/test";
import config from "../web/playwright.config.js";

const target = new URL(process.argv[2]);
let bytes = 0;

// A relay counts what is on the wire, with headers and framing.
const relay = createServer((near) => {
  const far = connect(Number(target.port), target.hostname);
  far.on("data", (chunk) => (bytes += chunk.length));
  near.on("error", () => far.destroy());
  far.on("error", () => near.destroy());
  near.pipe(far).pipe(near);
}).listen(0, "127.0.0.1");
await once(relay, "listening");

const browser = await chromium.launch(config.use.launchOptions);
let page;

async function timeFirstPaint() {
  const fresh = await browser.newPage({ viewport: config.use.viewport });
  await fresh.addInitScript(() => {
    const { prototype } = globalThis.CanvasRenderingContext2D;
    const { fillText } = prototype;
    prototype.fillText = function (text, ...rest) {
      if (text.includes("BookViewSet")) globalThis.painted ??= performance.now();
      return fillText.call(this, text, ...rest);
    };
  });
  await fresh.goto(target.href);
  const painted = await (await fresh.waitForFunction(() => globalThis.painted)).jsonValue();
  await fresh.close();
  return painted;
}

console.log(bytes);
for await (const order of createInterface({ input: process.stdin })) {
  if (order === "open") {
    page = await browser.newPage({ viewport: config.use.viewport });
    const streaming = page.waitForEvent("websocket").then((it) => it.waitForEvent("framereceived"));
    await page.goto(`http://127.0.0.1:${relay.address().port}/`);
    await streaming;
  } else if (order === "paint") {
    console.log(await timeFirstPaint());
    continue;
  } else if (order === "shut") {
    await page.close();
  } else if (order !== "count") {
    break;
  }
  console.log(bytes);
}
await browser.close();
process.exit(0);
