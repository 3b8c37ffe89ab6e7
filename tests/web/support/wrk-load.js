import { spawn } from "node:child_process";
import { once } from "node:events";

/** Runs `body` while wrk loads the URL that the service has printed. */
export async function underLoad(service, connections, body) {
  const options = ["-t1", `-c${connections}`, "-d180s", service.greeting];
  const wrk = spawn("wrk", options, { stdio: "ignore" });
  await once(wrk, "spawn");
  try {
    await body();
  } finally {
    wrk.kill();
  }
}
