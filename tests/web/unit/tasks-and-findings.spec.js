// The rules behind the task list and the findings, with no browser.

import { expect, test } from "@playwright/test";
import { seededRandom } from "../support/synthetic-profile.js";
import { blameOf } from "../../../web/analysis/blamed-frame.js";
import { FindingLog, byUrgency, groupFindings } from "../../../web/analysis/finding-groups.js";
import { Trend } from "../../../web/analysis/growth-trend.js";
import { hideIdleTasks } from "../../../web/analysis/idle-tasks.js";
import { TaskGroupTracker } from "../../../web/analysis/task-groups.js";
import { CallTree } from "../../../web/model/call-tree.js";
import { makeFrame } from "../../../web/model/frame.js";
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

/** The seconds of an hour at which a count is said to be growing. */
function growingAt(countAt) {
  const trend = new Trend();
  const times = [];
  for (let time = 0; time < 3600; time += 0.25) {
    trend.add(time, Math.max(0, Math.round(countAt(time))));
    if (trend.growth) times.push(time);
  }
  return times;
}

test("a leak is growing, fast or slow, clean or noisy, until it stops", () => {
  const random = seededRandom(1);
  expect(growingAt((time) => 50 * time)[0]).toBe(10);
  expect(growingAt((time) => time / 30)[0]).toBeLessThan(660);
  expect(growingAt((time) => 10_000 + 5 * time)[0]).toBeLessThan(120);
  expect(growingAt((time) => time + 40 * random())[0]).toBeLessThan(120);
  expect(growingAt((time) => 50 * Math.min(time, 30)).at(-1)).toBeLessThan(45);
});

test("what is steady, steps up or comes and goes is not growing", () => {
  const random = seededRandom(2);
  const queue = (mean, waitSeconds) => {
    let count = mean;
    const draws = (tries) => {
      let hits = 0;
      while (tries-- > 0) hits += random() < 0.25 / waitSeconds;
      return hits;
    };
    return () => (count += draws(mean) - draws(count));
  };
  for (const [name, countAt] of Object.entries({
    steady: () => 10_000,
    step: (time) => (time < 100 ? 10 : 10_000),
    warmUp: (time) => Math.min(time * 200, 1000),
    noise: () => 100 * random(),
    sawtooth: (time) => (time % 5) * 100,
    quickQueue: queue(50, 0.5),
    slowQueue: queue(50, 20),
  })) {
    expect(growingAt(countAt), name).toEqual([]);
  }
});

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

test("idle tasks leave the graph, with their start, and under any awaiter when nested", () => {
  const tree = treeOf(["idle", "wait"], ["idle"], ["busy", "wait"], ["main", "idle", "wait"]);
  [1000, 100, 1, 10].forEach((weight, id) => tree.addWeight(id, weight));
  const stack = tree.stack(0).path();
  const idle = [{ stack, blame: blameOf(stack), count: 500, until: Infinity }];
  const left = (nest, groups) => {
    tree.columns.hidden.fill(0);
    const name = hideIdleTasks(tree, nest, groups);
    tree.sum();
    return [name, tree.root.total];
  };
  expect(left(false, idle)).toEqual(["wait", 11]);
  expect(left(true, idle)).toEqual(["wait", 1]);
  expect(left(true, [])).toEqual(["", 1111]);
});

test("one stuck task does not make its busy group idle, and a large group that ends stays hidden", () => {
  const tree = treeOf(["idle"], ["busy"]);
  const watch = new TaskGroupTracker();
  const group = (id, count) => ({
    pid: 1,
    id,
    stack: id,
    count,
    suspended: count,
    running: 0,
    since: 0,
  });
  const idleAfter = (to, groups, gone = []) =>
    watch
      .apply({ type: "delta", to, tasks: { groups, gone } }, tree)
      .idle.map(({ blame, until }) => `${blame.name} ${until}`);
  expect(idleAfter(1, [group(0, 500), group(1, 40)])).toEqual([]);
  for (let step = 0; step < 20; step++) idleAfter(1 + step / 4, [group(1, 35 + 5 * (step % 2))]);
  expect(idleAfter(6, [])).toEqual(["idle Infinity"]);
  expect(idleAfter(7, [], [group(0)])).toEqual(["idle 7"]);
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
