import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

/** The system's browser; with none, Playwright looks for its own download. */
function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  return process.env.CHROMIUM || paths.find((path) => existsSync(path));
}

export default defineConfig({
  testDir: ".",
  fullyParallel: true,
  workers: 3, // several tests mostly wait
  forbidOnly: true,
  reporter: "list",
  timeout: 300_000,
  expect: { timeout: 30_000 },
  projects: [
    { name: "quick", grepInvert: /@slow/, testMatch: "*.spec.js" },
    { name: "slow", grep: /@slow/, testMatch: "*.spec.js" },
    {
      name: "bench",
      testMatch: ["bench/first-paint.js", "bench/rendering-and-server-cost.js"],
      timeout: 900_000,
    },
    { name: "pictures", testMatch: "bench/screenshots.js", timeout: 900_000 },
  ],
  use: {
    viewport: { width: 1200, height: 860 },
    actionTimeout: 30_000,
    launchOptions: {
      executablePath: findChromium(),
      args: [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-gpu",
        "--disable-quic",
        "--disable-sync",
        "--no-first-run",
      ],
    },
  },
});
