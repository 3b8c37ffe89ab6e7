// The rules behind the task list and the findings, with no browser.

import { expect, test } from "@playwright/test";
import { blameOf } from "../../../web/analysis/blamed-frame.js";
import { FindingLog, byUrgency, groupFindings } from "../../../web/analysis/finding-groups.js";
import { hideIdle } from "../../../web/analysis/idle-time.js";
import { TaskGroupTracker } from "../../../web/analysis/task-groups.js";
import { CallTree } from "../../../web/model/call-tree.js";
import { makeFrame } from "../../../web/model/frame.js";
import { displayedOf } from "../../../web/state/displayed-profile.js";
import { heavyLineRowsOf } from "../../../web/state/heaviest-line-rows.js";
import { Store } from "../../../web/state/store.js";
import { DEFAULT_TASK_LIST, taskRowsOf } from "../../../web/state/task-rows.js";

const LIBRARY = "/v/lib/python3.12/site-packages/";
function wire(name, file = "/a.py", line = 1) {
  const module = file.replace(/.*(?:packages|python3\.12)\/|^\/|\.py$/g, "").replaceAll("/", ".");
  return { function: name, file, line, first_line: 1, module, own: file === "/a.py" };
}

/** A tree with these stacks, which are numbered from 0. A frame is a name, or a wire frame. */
function treeOf(...stacks) {
  const tree = new CallTree();
  let next = stacks.length;
  stacks.forEach((frames, leaf) => {
    let parent = -1;
    frames.forEach((frame, index) => {
      const id = index === frames.length - 1 ? leaf : next++;
      tree.defineFrame(id, frame.file ? frame : wire(frame));
      tree.defineStack(id, parent, id);
      parent = id;
    });
  });
  return tree;
}

test("a stack is named by its blamed frame", () => {
  const name = (...frames) => blameOf(frames.map(makeFrame));
  const sleep = wire("sleep", "/usr/lib/python3.12/asyncio/tasks.py");
  const query = wire("query", `${LIBRARY}asyncpg/pool.py`);
  const hub = wire("switch", `${LIBRARY}gevent/hub.py`);
  expect(name(wire("view"), query, wire("helper"), query, sleep)).toEqual({
    name: "helper",
    location: "a.py:1",
    caller: "view",
  });
  expect(name(query, hub, sleep).name).toBe("query");
  expect(name(hub, sleep).name).toBe("sleep");
  const loop = wire("Handle._run", "/usr/lib/python3.12/asyncio/events.py");
  expect(name(wire("<module>"), loop, query, sleep)).toMatchObject({ name: "query", caller: "" });
  const [start, wait] = ["_start", "sem_wait"].map((symbol) => ({
    ...wire(symbol, "/opt/libc.so.6", 0),
    module: "",
    native: true,
  }));
  expect(name(start, wire("view"), wait).name).toBe("view");
  expect(name(start, loop, start, sleep, wait).name).toBe("sleep");
  expect(name(start, wait)).toMatchObject({ name: "sem_wait", location: "libc.so.6" });
  expect(name().name).toBe("No Python frame");
});

test("what is idle depends on the window's samples alone, and a hung request never is", () => {
  const asyncio = (name, file) => wire(name, `/usr/lib/python3.12/asyncio/${file}.py`, 9);
  const [event, queue] = [asyncio("Event.wait", "locks"), asyncio("Queue.get", "queues")];
  const at = (name) => wire(name, "/a.py", 5);
  const server = wire("run_asgi", `${LIBRARY}uvicorn/h11_impl.py`);
  const cases = [
    ["a crowd of connections", [at("connection"), event], 500, undefined, true],
    ["their wait to start", ["connection"], 20, undefined, true],
    ["a consumer", [at("consumer"), queue], 1, undefined, true],
    ["a library's own loop", [wire("tick", `${LIBRARY}uvicorn/server.py`)], 1, undefined, true],
    ["a hung request", [at("view"), event], 3, undefined, false],
    ["a crowd that hangs in a call", [at("order"), at("pay"), event], 400, undefined, false],
    ["a crowd that hangs in a handler", [server, at("handler"), event], 400, undefined, false],
    ["a crowd of slow calls", [at("fetch"), asyncio("sleep", "tasks")], 500, undefined, false],
    ["a crowd of hung operations", [at("route"), event], 500, "GET /", false],
    ["an operation that waits for a pool", [at("pooled"), queue], 1, "GET /", false],
  ];
  const tree = treeOf(...cases.map(([, stack]) => stack));
  cases.forEach(([, , tasks, operation], id) => tree.addWeight(id, tasks * 10e6, operation));
  expect(hideIdle({ tree, from: 0, to: 10, mode: { source: "tasks" } })).toBe("connection");
  const isHidden = cases.map(([name], id) => [name, tree.stack(id).hidden > 0]);
  expect(isHidden).toEqual(cases.map((each) => [each[0], each.at(-1)]));
  tree.sum();
  expect(tree.root.total).toBe((3 + 400 + 400 + 500 + 500 + 1) * 10e6);
});

test("tasks that pile up are not idle, in the windows in which they do", () => {
  const wait = wire("Event.wait", "/usr/lib/python3.12/asyncio/locks.py");
  const get = wire("Queue.get", "/usr/lib/python3.12/asyncio/queues.py");
  const tree = treeOf(["connection", wait], ["leaky", wait], ["subscriber", get]);
  [1000, 500, 30].forEach((tasks, id) => tree.addWeight(id, tasks * 10e6));
  const { state } = new Store({}, null);
  const mode = { source: "tasks", has_waits: true, aggregation: "sum" };
  const recording = { tree, from: 100, to: 110, mode, query: state.query };
  const leak = (id, start) => ({
    kind: "task_leak",
    start,
    seconds: 20,
    stack: tree.stack(id).path(),
  });
  const shownTasks = (...rows) =>
    displayedOf({ ...state, recording, findings: { rows } }).tree.root.total / 10e6;
  expect(shownTasks()).toBe(0);
  expect(shownTasks(leak(1, 90))).toBe(500);
  expect(shownTasks(leak(1, 90), leak(2, 90))).toBe(530);
  expect(shownTasks(leak(1, 50))).toBe(0);
});

test("a group of tasks is growing only if the service has found so", () => {
  const tree = treeOf(["busy"], ["leaky"]);
  const group = (id, count) => ({ pid: 1, id, stack: id, count, suspended: count });
  const leak = { kind: "task_leak", pid: 1, ongoing: true, stack: tree.stack(1).path() };
  const message = { type: "snapshot", to: 1, tasks: { groups: [group(0, 500), group(1, 40)] } };
  const rowsWith = (findings) =>
    new TaskGroupTracker()
      .apply(message, tree, findings)
      .groups.map((row) => row.blame.name + (row.leak ? " grows" : ""));
  expect(rowsWith([leak])).toEqual(["leaky grows", "busy"]);
  expect(
    rowsWith([
      { ...leak, ongoing: false },
      { ...leak, pid: 2 },
    ]),
  ).toEqual(["busy", "leaky"]);
});

test("the CPU mode names where most tasks wait in turn, though their number never changes", () => {
  const sleep = wire("sleep", "/usr/lib/python3.12/asyncio/tasks.py");
  const tree = treeOf(["fetch", sleep], [wire("parked", "/a.py", 2), sleep]);
  const tracker = new TaskGroupTracker();
  const group = (id, count, since) => ({ pid: 1, id, stack: id, count, suspended: count, since });
  const { state } = new Store({}, null);
  const recording = { tree: treeOf(), from: 0, to: 1, mode: { name: "cpu" }, query: state.query };
  const live = { ...state, recording, status: { sampling: true }, connection: { kind: "open" } };
  const rowsAfter = (type, ...groups) => {
    const tasks = tracker.apply({ type, to: 10, tasks: { groups, gone: [] } }, tree, []);
    const { rows } = heavyLineRowsOf({ ...live, tasks });
    return rows.map(({ frame, figure }) => `${frame.name}: ${figure}`);
  };
  expect(rowsAfter("snapshot", group(0, 40, 1), group(1, 90, 1))).toEqual([]);
  expect(rowsAfter("delta", group(0, 40, 2))).toEqual(["fetch: 40 waiting"]);
});

test("findings are grouped by kind and blamed line, and what is stuck now comes first", () => {
  const [encode, escape] = ["encode", "escape"].map((name) => wire(name, `${LIBRARY}j.py`));
  const tree = treeOf(["view", encode], ["view", escape], [wire("view", "/a.py", 2)]);
  const row = (id, stack, seconds, more) => ({
    id,
    stack,
    seconds,
    kind: "a",
    start: id,
    summary: "",
    ...more,
  });
  const log = new FindingLog();
  const folds = (first, ...rows) => {
    log.apply({ first, dropped: 0, rows }, tree);
    return byUrgency(groupFindings(log.findings.rows), 10).map(
      ({ count, longest }) => `${count}×${longest.id}`,
    );
  };
  const rows = [row(1, 0, 5), row(2, 1, 3), row(3, 2, 2), row(4, 0, 0.5, { kind: "b" })];
  expect(folds(1, ...rows)).toEqual(["2×1", "1×3", "1×4"]);
  expect(folds(2, row(4, 0, 1, { kind: "b", ongoing: true }))).toEqual(["1×4", "1×2", "1×3"]);
  expect(folds(2, row(5, 0, 0.5, { kind: "gil_held", ongoing: true }))[0]).toBe("1×5");
  const slow = { kind: "slow_operation", operation: "x" };
  expect(folds(6, row(6, 0, 6, slow), row(7, 0, 5, slow), row(8, 2, 9, slow))).toEqual(["3×6"]);
});

test("a cycle of waits ends, and a reused id is not taken for the task that had it", () => {
  const task = (id, name, awaiter) => ({ id, name, awaited_by: [awaiter], awaits: 0 });
  const rowsWith = (...tasks) => {
    const taskList = { ...DEFAULT_TASK_LIST, focus: { task: task(1, "a", 2) } };
    const taskPages = new Map(
      tasks.map((row) => [JSON.stringify({ id: row.id, limit: 10, offset: 0 }), { tasks: [row] }]),
    );
    return taskRowsOf({ groups: [] }, taskPages, taskList).items;
  };
  const cycle = rowsWith(task(1, "a", 2), task(2, "b", 1));
  expect(cycle.map((row) => row.text ?? row.task.name)).toEqual([
    "The waits form a cycle.",
    "b",
    "a",
  ]);
  expect(rowsWith(task(1, "new", 2)).at(-1)).toMatchObject({ task: { name: "a" }, hasEnded: true });
});
