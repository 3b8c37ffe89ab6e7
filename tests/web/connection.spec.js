import { readFile } from "node:fs/promises";
import { expect, test } from "./support/fixtures.js";
import { startProxy } from "./support/prefix-proxy.js";

test("all comes from its own prefix, under a strict CSP", async ({ launch, dashboard, page }) => {
  const service = await launch();
  const proxy = await startProxy(service);
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  page.on("websocket", (socket) => urls.push(socket.url().replace("ws", "http")));
  try {
    const policy = (await page.goto(proxy.url)).headers()["content-security-policy"];
    expect(policy).toMatch(/default-src '(self|none)'/);
    expect(policy).not.toContain("unsafe");
    await dashboard.button("Stop").click();
    await expect(dashboard.activity).toHaveText("Stopped");
    expect(urls.filter((url) => !url.startsWith(proxy.url))).toEqual([]);
    await page.goto("about:blank");
  } finally {
    proxy.close();
  }
});

test("a lost delta brings a new snapshot", async ({ launch, dashboard, page }) => {
  const service = await launch();
  let sockets = 0;
  await page.routeWebSocket(/stream/, (client) => {
    let isDropping = ++sockets === 1;
    client.connectToServer().onMessage((text) => {
      if (isDropping && text.includes("deliver")) isDropping = false;
      else client.send(text);
    });
  });
  await dashboard.open(service);
  await service.run("deliver");
  await dashboard.hover("deliver");
  expect(sockets).toBe(2);
});

test("a hidden tab asks for nothing", async ({ launch, dashboard, page }) => {
  await page.clock.install();
  await page.addInitScript(() => {
    const { fetch } = window;
    window.asked = 0;
    window.fetch = (...args) => (window.asked++, fetch(...args));
  });
  const sockets = [];
  page.on("websocket", (socket) => sockets.push(socket));
  const service = await launch();
  await dashboard.open(service, "lanes=true");
  await expect(dashboard.lane("MainThread")).toBeVisible();
  const setHidden = (value) =>
    page.evaluate((hidden) => {
      Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
      return window.asked;
    }, value);

  const asked = await setHidden(true);
  await expect.poll(() => sockets.every((socket) => socket.isClosed())).toBe(true);
  const opened = sockets.length;
  await page.clock.fastForward(60_000);
  await service.run("deliver");
  expect([await page.evaluate(() => window.asked), sockets.length]).toEqual([asked, opened]);
  await setHidden(false);
  await dashboard.hover("deliver");
});

test.describe("with a token", () => {
  test.use({ expectedErrors: /^WebSocket connection to|status of 401/ });
  const token = "open+sesame/0123456789==";

  test("it is asked for, or taken from the address", async ({ launch, dashboard, page }) => {
    const service = await launch(["--token", token]);
    await service.run("deliver");
    const proxy = await startProxy(service);
    try {
      await page.goto(proxy.url);
      await expect(page.getByText("This dashboard needs a token")).toBeVisible();
      await expect(page.locator("#login-reason")).toHaveText(/^It is the one that [^`]*$/);
      await expect(page.locator("#login-reason code")).toHaveText(/^sudo -u .*liveflame ps$/);
      await page.getByLabel("Token", { exact: true }).fill("another token");
      await dashboard.button("Log in").click();
      await expect(page.getByText("That token was not accepted")).toBeVisible();
      await page.getByLabel("Token", { exact: true }).fill(token);
      await dashboard.button("Log in").click();
      await expect(dashboard.activity).toHaveText("Sampling");
      await page.reload();
      await expect(dashboard.activity).toHaveText("Sampling");
      await page.goto("about:blank");
    } finally {
      proxy.close();
    }

    await dashboard.open(service, `token=${token}&last=all`);
    await expect(dashboard.total).toContainText("CPU time");
    expect(page.url()).toBe(`${service.url}#last=all`);
    await dashboard.button("Export").click();
    await expect(page.locator("#exports")).toContainText("Bearer $LIVEFLAME_TOKEN");
    await expect(page.locator("body")).not.toContainText("sesame");
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "Folded stacks" }).click();
    expect(await readFile(await (await download).path(), "utf8")).toContain("deliver");
  });
});

test.describe("when the connection fails", () => {
  test.use({ expectedErrors: /^WebSocket connection to|^Failed to load resource/ });

  test("the page finds a restarted service", async ({ program, launch, dashboard, page }) => {
    await dashboard.thread("MainThread").click();
    await dashboard.click("wash");
    await program.kill();
    await expect(dashboard.activity).toHaveText("Disconnected");
    await expect(page.getByRole("alert")).toContainText("cannot be reached");
    await expect(dashboard.button("Stop")).toBeDisabled();
    await dashboard.hover("burn"); // the last data can still be read

    const second = await launch(["--port", program.port]);
    await second.run("chores");
    await expect(page.getByText(`pid ${second.pid}`)).toBeVisible();
    await expect(page.getByRole("alert")).toHaveCount(0);
    await expect(page.getByText("The service restarted at")).toBeVisible();
    await expect(dashboard.button("Thread MainThread")).toBeHidden(); // that id is no one's now
    const { width } = await dashboard.canvas.boundingBox();
    expect((await dashboard.locate("wash")).width).toBeGreaterThan(0.99 * width);
  });

  test("a silent service is noticed, and found again @slow", async ({
    launch,
    dashboard,
    page,
  }) => {
    const service = await launch();
    await dashboard.open(service);
    service.signal("SIGSTOP");
    await expect(page.getByRole("alert")).toContainText("not answering");
    service.signal("SIGCONT");
    await service.run("deliver");
    await dashboard.hover("deliver");
    await expect(dashboard.activity).toHaveText("Sampling");
  });

  test("a refusal and a blocked stream are told apart", async ({ launch, dashboard, page }) => {
    const proxy = await startProxy(await launch());
    try {
      proxy.extraHeaders = { "sec-fetch-site": "cross-site" };
      await page.goto(proxy.url);
      const { error } = await (await fetch(`${proxy.url}api/v1/status`)).json();
      await expect(dashboard.activity).toHaveText("Refused");
      await expect(dashboard.empty).toContainText(error.message);

      Object.assign(proxy, { extraHeaders: {}, passesWebSockets: false });
      await expect(dashboard.empty).toContainText("proxy passes WebSockets");
      proxy.passesWebSockets = true;
      await expect(dashboard.activity).toHaveText("Sampling");
    } finally {
      proxy.close();
    }
  });
});
