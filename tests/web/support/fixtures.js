import { test as base, expect } from "@playwright/test";
import { Dashboard } from "./dashboard-page.js";
import { CPU_AND_THREADS, Service } from "./profiled-service.js";

export { expect };

export const test = base.extend({
  /** A pattern for the console errors that a test means to cause. */
  expectedErrors: [null, { option: true }],

  /** Starts a profiled program, which is killed after the test. */
  // eslint-disable-next-line no-empty-pattern -- Playwright reads this pattern
  launch: async ({}, use) => {
    const services = [];
    await use(async (options = [], script = CPU_AND_THREADS, program = {}) => {
      const service = new Service(script, options, program);
      services.push(service);
      await service.ready();
      return service;
    });
    await Promise.all(services.map((service) => service.kill()));
  },

  /** Fails the test on a console error, an exception, a dialog or a breach of the CSP. */
  dashboard: async ({ page, expectedErrors, launch }, use) => {
    void launch; // so that the services outlive the page
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("dialog", (dialog) => errors.push(`dialog: ${dialog.message()}`));
    page.on("console", (message) => {
      const text = message.text();
      if (message.type() === "error" && !expectedErrors?.test(text)) errors.push(text);
    });
    await page.addInitScript(() =>
      addEventListener("securitypolicyviolation", (event) =>
        console.error(`CSP violation: ${event.violatedDirective}`),
      ),
    );
    await use(new Dashboard(page));
    expect(errors).toEqual([]);
  },

  /** cpu_and_threads.py after `chores`, with the dashboard open on it. */
  program: async ({ launch, dashboard }, use) => {
    const service = await launch();
    await service.run("chores");
    await dashboard.open(service);
    await use(service);
  },
});
