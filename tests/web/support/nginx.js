// A real nginx, with the configuration that docs/remote.md gives.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

const DOCS = new URL("../../../docs/remote.md", import.meta.url);
const TEMPORARY = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];

/** Writes a new certificate and its key into `folder`, and returns their paths. */
export function makeCertificate(folder) {
  const [certificate, key] = ["tls.crt", "tls.key"].map((name) => join(folder, name));
  const options =
    "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost";
  execFileSync("openssl", [...options.split(" "), "-out", certificate, "-keyout", key], {
    stdio: "pipe",
  });
  return { certificate, key };
}

/** Only the ports and the files differ. */
function configuration(folder, port, upstream) {
  let server = /```nginx\n(.*?)```/s.exec(readFileSync(DOCS, "utf8"))[1];
  const { certificate, key } = makeCertificate(folder);
  for (const [written, used] of [
    ["listen 443 ", `listen 127.0.0.1:${port} `],
    ["127.0.0.1:6160", `127.0.0.1:${upstream}`],
    ["/etc/ssl/ops.crt", certificate],
    ["/etc/ssl/ops.key", key],
  ]) {
    if (!server.includes(written)) throw new Error(`the docs no longer say "${written}"`);
    server = server.replace(written, used);
  }
  const paths = TEMPORARY.map((name) => `${name}_temp_path ${name};`).join("\n");
  return `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
    http { access_log access.log; ${paths} ${server} }`;
}

async function freePort() {
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** In front of `service`. nginx cannot pick a port, so another process may take ours first. */
export async function startNginx(folder, service, tries = 5) {
  const port = await freePort();
  writeFileSync(join(folder, "nginx.conf"), configuration(folder, port, service.port));
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn("nginx", ["-p", folder, "-c", "nginx.conf"], { env });
  let errors = "";
  let hasEnded = false;
  nginx.on("error", (error) => (errors += error.message));
  nginx.stderr.on("data", (data) => (errors += data));
  const closed = new Promise((resolve) => nginx.on("close", resolve)).then(() => (hasEnded = true));
  while (!hasEnded && !existsSync(join(folder, "nginx.pid"))) await setTimeout(20);
  if (hasEnded) {
    if (tries > 1 && errors.includes("in use")) return startNginx(folder, service, tries - 1);
    throw new Error(`nginx did not start: ${errors}`);
  }
  return {
    // Chromium itself resolves this name, which liveflame does not take for a local one.
    url: `https://ops.localhost:${port}/liveflame/`,
    log: () => readFileSync(join(folder, "access.log"), "utf8") + errors,
    async close() {
      nginx.kill("SIGKILL");
      await closed;
    },
  };
}
