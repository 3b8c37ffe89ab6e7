// A real Python process under `liveflame run`, or the demo.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const CPU_AND_THREADS = fileURLToPath(
  new URL("../programs/cpu_and_threads.py", import.meta.url),
);
export const EVENT_LOOP = fileURLToPath(new URL("../programs/event_loop.py", import.meta.url));
export const GIL_AND_HANGS = fileURLToPath(
  new URL("../programs/gil_and_hangs.py", import.meta.url),
);

export const OPERATIONS = fileURLToPath(new URL("../programs/operations.py", import.meta.url));
export const MEMORY_AND_LOCKS = fileURLToPath(
  new URL("../programs/memory_and_locks.py", import.meta.url),
);
/** In place of a script. */
export const DEMO = "demo";

export function workload(name) {
  return fileURLToPath(new URL(`../../workloads/${name}`, import.meta.url));
}

/** What a command of the terminal prints. `dump` has an exit status for its findings. */
export async function runLiveflame(...words) {
  const run = promisify(execFile)(process.env.PYTHON, ["-m", "liveflame", ...words]);
  const { stdout, stderr } = await run.catch((failure) => failure);
  return stdout + stderr;
}

export class Service {
  #process;
  #lines;
  #stderr = "";
  #closed;
  #greets;
  /** Such a program ends its workers then, which would outlive a signal. */
  #endsWithInput;
  #folder = mkdtempSync(join(tmpdir(), "liveflame-"));

  constructor(script, options, { args = [], greets = true, endsWithInput = false, ...rest } = {}) {
    this.#endsWithInput = endsWithInput;
    this.#greets = greets;
    const python = process.env.PYTHON;
    if (!python) throw new Error("set PYTHON to an interpreter with liveflame and its test group");
    const port = options.includes("--port") ? [] : ["--port", "0"];
    const words =
      script === DEMO ? [DEMO, ...port, ...options] : ["run", ...port, ...options, script, ...args];
    const env = { ...process.env, ...rest.env, LIVEFLAME_RUNTIME_DIR: this.#folder };
    this.#process = spawn(python, ["-m", "liveflame", ...words], { env, cwd: rest.cwd });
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

  /** Has the program run these functions, and waits until it has. */
  async run(...names) {
    for (const name of names) {
      this.#process.stdin.write(`${name}\n`);
      await this.#readLine();
    }
  }

  async curl(route, ...args) {
    return JSON.parse(await this.#fetch(route, ...args));
  }

  async #fetch(route, ...args) {
    const command = ["-fsS", "--noproxy", "*", ...args, `${this.url}api/v1/${route}`];
    const options = { maxBuffer: 2 ** 27, encoding: "buffer" };
    return (await promisify(execFile)("curl", command, options)).stdout;
  }

  /** Returns the start of the next second by the service's clock, once that has come. */
  async nextSecond() {
    const now = async () => (await this.curl("timeline?last=1")).to;
    const second = Math.ceil(await now());
    while ((await now()) <= second) await setTimeout(100);
    return second;
  }

  /** Runs these functions within a window of their own, and returns it. */
  async during(...names) {
    const from = await this.nextSecond();
    await this.run(...names);
    await this.curl("status"); // every sample so far is then stored
    return { from, to: await this.nextSecond() };
  }

  /** Writes what a route replies to a file, and returns its path. */
  async save(route, path) {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, await this.#fetch(route));
    return path;
  }

  post(route) {
    return this.curl(route, "-X", "POST");
  }

  signal(name) {
    this.#process.kill(name);
  }

  ended() {
    return this.#closed;
  }

  async kill() {
    if (this.#endsWithInput) this.#process.stdin.end();
    else this.signal("SIGKILL");
    await this.#closed;
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async #readLine() {
    const { value, done } = await this.#lines.next();
    if (!done) return value;
    await this.#closed;
    throw new Error(`the program ended (${this.#process.signalCode}): ${this.#stderr}`);
  }
}
