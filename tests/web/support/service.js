// A real Python process under `liveflame run`.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const PUPPET = fileURLToPath(new URL("puppet.py", import.meta.url));
export const LOOP_PUPPET = fileURLToPath(new URL("loop_puppet.py", import.meta.url));
export const HANG_PUPPET = fileURLToPath(new URL("hang_puppet.py", import.meta.url));

export function workload(name) {
  return fileURLToPath(new URL(`../../workloads/${name}`, import.meta.url));
}

export class Service {
  #process;
  #lines;
  #stderr = "";
  #closed;
  #greets;

  constructor(script, options, { args = [], greets = true } = {}) {
    this.#greets = greets;
    const python = process.env.PYTHON;
    if (!python) throw new Error("set PYTHON to an interpreter with liveflame and its test group");
    const port = options.includes("--port") ? [] : ["--port", "0"];
    this.#process = spawn(python, ["-m", "liveflame", "run", ...port, ...options, script, ...args]);
    this.#process.on("error", (error) => (this.#stderr += error.message));
    this.#closed = new Promise((resolve) => this.#process.on("close", resolve));
    this.#process.stderr.on("data", (data) => (this.#stderr += data));
    this.#lines = createInterface(this.#process.stdout)[Symbol.asyncIterator]();
    this.pid = this.#process.pid;
  }

  /** Waits for the program's first line, if it prints one, and for the dashboard's address. */
  async ready() {
    if (this.#greets) this.greeting = await this.#readLine();
    while (!(this.url = /dashboard at (\S+)\n/.exec(this.#stderr)?.[1])) {
      await once(this.#process.stderr, "data");
    }
    this.port = new URL(this.url).port;
  }

  /** Has the puppet run these functions, and waits until it has. */
  async run(...names) {
    for (const name of names) {
      this.#process.stdin.write(`${name}\n`);
      await this.#readLine();
    }
  }

  async curl(route, ...args) {
    const command = ["-fsS", "--noproxy", "*", ...args, `${this.url}api/v1/${route}`];
    const { stdout } = await promisify(execFile)("curl", command, { maxBuffer: 2 ** 26 });
    return JSON.parse(stdout);
  }

  post(route) {
    return this.curl(route, "-X", "POST");
  }

  signal(name) {
    this.#process.kill(name);
  }

  async kill() {
    this.signal("SIGKILL");
    await this.#closed;
  }

  async #readLine() {
    const { value, done } = await this.#lines.next();
    if (!done) return value;
    await this.#closed;
    throw new Error(`the program ended (${this.#process.signalCode}): ${this.#stderr}`);
  }
}
