// Who gets in, in a real browser: through nginx, over liveflame's own TLS, and from another site.

import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test as base } from "./support/fixtures.js";
import { makeCertificate, startNginx } from "./support/nginx.js";

const TOKEN = "s3cret+/=&?>";
const FRAGMENT = `#token=${encodeURIComponent(TOKEN)}`;

const test = base.extend({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads this pattern
  folder: async ({}, use) => {
    const folder = mkdtempSync(join(tmpdir(), "liveflame-"));
    await use(folder);
    rmSync(folder, { recursive: true });
  },

  behindNginx: async ({ folder }, use) => {
    let nginx;
    await use(async (service) => (nginx = await startNginx(folder, service)));
    await nginx?.close();
  },
});

test.use({ ignoreHTTPSErrors: true });

/** The addresses of the WebSockets that have brought the page a delta. */
function watchStreams(page) {
  const live = new Set();
  page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => {
      if (JSON.parse(payload).type === "delta") live.add(socket.url().split("?")[0]);
    }),
  );
  return live;
}

async function expectToWork(dashboard, service, streams, url) {
  await expect(dashboard.activity).toHaveText(/Sampling/);
  await service.run("chores");
  await expect.poll(() => dashboard.share("chores")).toBeGreaterThan(0);
  await expect.poll(() => [...streams]).toEqual([`${url.replace("https", "wss")}api/v1/stream`]);
  await dashboard.button("Stop").click();
  await expect(dashboard.activity).toHaveText(/Stopped/);
}

test("it works through nginx with TLS, a token and a prefix", async ({
  launch,
  behindNginx,
  dashboard,
  page,
}) => {
  const service = await launch(["--token", TOKEN]);
  const nginx = await behindNginx(service);
  const streams = watchStreams(page);
  await page.goto(nginx.url + FRAGMENT);
  await expectToWork(dashboard, service, streams, nginx.url);
  expect((await service.curl("status", "--oauth2-bearer", TOKEN)).sampling).toBe(false);
  expect(page.url()).not.toContain("s3cret");

  await page.reload();
  await expect(dashboard.activity).toHaveText(/Stopped/);
  await page.close();
  expect(nginx.log()).toMatch(/"POST \/liveflame\/api\/v1\/stop HTTP\/1.1" 200/);
  expect(nginx.log()).not.toMatch(/s3cret|" 40[134] | "[A-Z]+ \/(?!liveflame\/)/);
});

test("it works over its own TLS, with the least memory @slow", async ({
  launch,
  folder,
  dashboard,
  page,
}) => {
  const { certificate, key } = makeCertificate(folder);
  const tls = ["--tls-cert", certificate, "--tls-key", key];
  const service = await launch(["--token", TOKEN, "--profiler-memory", "8MiB", ...tls]);
  const streams = watchStreams(page);
  await page.goto(service.url + FRAGMENT);
  await expectToWork(dashboard, service, streams, service.url);
});

test.describe("without the token @slow", () => {
  test.use({ expectedErrors: /status of 40[13]|WebSocket connection|ERR_BLOCKED_BY_RESPONSE/ });

  test("nginx does not pass for local, and the page asks", async ({
    launch,
    behindNginx,
    dashboard,
    page,
  }) => {
    const open = await behindNginx(await launch());
    await page.goto(open.url);
    await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
    await expect(page.getByText("liveflame ps")).toBeVisible();

    await page.goto((await launch(["--token", TOKEN])).url);
    await page.getByLabel("Token", { exact: true }).fill(TOKEN);
    await page.keyboard.press("Enter");
    await expect(dashboard.activity).toHaveText(/Sampling/);
  });

  test("a page of another site or port can neither read nor stop it", async ({ launch, page }) => {
    const service = await launch();
    const site = createServer((_, response) => response.end());
    await once(site.listen(0, "127.0.0.1"), "listening");
    try {
      for (const host of ["127.0.0.1", "other.localhost"]) {
        await page.goto(`http://${host}:${site.address().port}/`);
        const outcomes = await page.evaluate(async (api) => {
          await fetch(`${api}stop`, { method: "POST", mode: "no-cors" }).catch(() => {});
          const read = await fetch(`${api}status`).catch(() => "refused");
          const socket = new WebSocket(`${api.replace("http", "ws")}stream`);
          const event = await new Promise((resolve) => (socket.onopen = socket.onerror = resolve));
          return [read, event.type];
        }, `${service.url}api/v1/`);
        expect(outcomes).toEqual(["refused", "error"]);
      }
      expect((await service.curl("status")).sampling).toBe(true);
    } finally {
      site.close();
      site.closeAllConnections();
    }
  });
});
