// From a profile to what is shown, and from a view to its address, with no browser.

import { expect, test } from "@playwright/test";
import { profileOf, seededRandom } from "../support/synthetic-profile.js";
import { changeOf } from "../../../web/analysis/significant-change.js";
import { FindingLog } from "../../../web/analysis/finding-groups.js";
import { pageProfileOf } from "../../../web/client/page-profile.js";
import { FileError, readProfile } from "../../../web/client/saved-file-parser.js";
import { savedSource } from "../../../web/client/saved-file-source.js";
import { StreamReplica } from "../../../web/model/stream-replica.js";
import { modesOf } from "../../../web/model/modes.js";
import { DEFAULT_QUERY, fitQuery } from "../../../web/model/query.js";
import { graphOf, displayedOf } from "../../../web/state/displayed-profile.js";
import { findingRowsOf } from "../../../web/state/finding-rows.js";
import { functionsOf } from "../../../web/state/function-and-line-weights.js";
import { heavyLineRowsOf } from "../../../web/state/heaviest-line-rows.js";
import { workRowsOf } from "../../../web/state/heaviest-work-rows.js";
import { DEFAULT_OPTIONS, Store } from "../../../web/state/store.js";
import { fragmentOf, readFragment } from "../../../web/state/url-fragment.js";
import { carryZoom, findZoomPath } from "../../../web/state/zoom-path.js";
import { layOut } from "../../../web/views/graph/box-layout.js";
import { tokenize } from "../../../web/views/sidebar/python-highlighting.js";

const service = { isLive: true, modes: modesOf({ hz: 100, modes: ["cpu", "wall"] }) };

const recordingOf = (weights, fields) =>
  savedSource(profileOf(weights, fields), "").profile(DEFAULT_QUERY);
const stateWith = (fields) => ({ ...new Store(service, service).state, ...fields });
const outline = (node) =>
  `${node.frame.name}=${node.total}${node.children.length ? `(${node.children.map(outline)})` : ""}`;

test("each view adds up the same time, and counts recursion once", async () => {
  const recording = await recordingOf({ "A a b b:2 B C": 8, "A a b:3": 4, "A c b": 2, "A D": 1 });
  const state = stateWith({ recording });
  const rows = functionsOf(displayedOf(state), { column: "total" }, "");
  expect(rows.map(({ frame, self, total }) => `${frame.name} ${self}/${total}`).join()).toBe(
    "A 0/15,b 6/14,a 0/12,B 0/8,C 8/8,c 0/2,D 1/1",
  );
  expect(outline(graphOf({ ...state, ownOnly: true }).top)).toBe(
    "all=15(a=12(b=12(b=8(B=8))),c=2(b=2),[libraries]=1)",
  );
  expect(outline(graphOf({ ...state, shape: "inverted" }).top)).toBe(
    "all=15(C=8(B=8(b=8(b=8(a=8(A=8))))),b=6(a=4(A=4),c=2(A=2)),D=1(A=1))",
  );
  const { top, callers } = graphOf({ ...state, focus: { identity: "b.py:b", firstLine: 1 } });
  expect([top, callers].map(outline)).toEqual(["b=14(b=8(B=8(C=8)))", "b=14(a=12(A=12),c=2(A=2))"]);
  expect(displayedOf({ ...state, lineFilter: { path: "/b.py", line: 3 } }).tree.root.total).toBe(4);
  const lines = heavyLineRowsOf(state).rows.map(({ frame, figure }) => `${frame.line} ${figure}`);
  expect(lines).toEqual(["2 53.3%", "3 26.7%", "1 13.3%"]);
});

test("a change is told from sampling error", async () => {
  const weights = { lightest: 1, heaviest: 1 };
  const sampleWeights = { afterSample: 1, beforeSample: 1, weights, total: 3e6 };
  const isSignificant = (before, after) =>
    changeOf(before + after, before, sampleWeights).isSignificant;
  expect([isSignificant(100, 130), isSignificant(0, 4), isSignificant(1e6, 1.04e6)]).toEqual([
    false,
    false,
    false,
  ]);
  expect([isSignificant(100, 160), isSignificant(0, 12), isSignificant(100, 50)]).toEqual([
    true,
    true,
    true,
  ]);

  const before = { recording: await recordingOf({ "a b:2": 2e6, "a b:3": 1e6, "a c": 3e6 }) };
  const recording = await recordingOf({ "a b:2": 2e6, "a b:3": 2.9e6, "a c": 3.1e6 });
  const { rows } = heavyLineRowsOf(stateWith({ recording, before, baseline: {} }));
  expect(rows).toMatchObject([{ frame: { name: "b", line: 3 }, figure: "+190 ms/s" }]);
});

for (const [name, fields] of Object.entries({
  "the kernel's tick": { tick_hz: 250 },
  "the measured weight": { tick_hz: 1000, cpu_per_sample: 0.004 },
  "a mean that hides system calls": { tick_hz: 250, cpu_per_sample: 0.0015 },
  "the table of modes": { mode_table: [{ ...service.modes[0], sample_weight: 4000 }] },
})) {
  test(`at 1000 Hz, ${name} keeps unchanged functions unchanged`, async () => {
    const random = seededRandom(3);
    const run = () => {
      const weights = {};
      for (let sample = 0; sample < 50_000; sample++) {
        const stack = `f${Math.floor(1000 * random())}`;
        weights[stack] = (weights[stack] ?? 0) + 4000;
      }
      return recordingOf(weights, { hz: 1000, ...fields });
    };
    const before = { recording: await run() };
    const view = displayedOf(stateWith({ recording: await run(), before, baseline: {} }));
    const changed = functionsOf(view, { column: "total" }, "").filter(
      (row) => changeOf(row.total, row.before, view.comparison).isSignificant,
    );
    expect(changed.length).toBeLessThanOrEqual(5); // of 1,000; three standard errors allow 0.3%
  });
}

test("a line with a generator and a comprehension is one row, under its function's name", async () => {
  const saved = profileOf({ "f:6 g:6": 3, "f:6 h:6": 3, "f:6": 1, "k:7": 5 });
  const names = { g: "f.<locals>.<genexpr>", h: "f.<locals>.<listcomp>" };
  for (const frame of saved.frames)
    Object.assign(frame, { file: "/a.py", function: names[frame.function] ?? frame.function });
  const recording = await savedSource(saved, "").profile(DEFAULT_QUERY);
  const { rows } = heavyLineRowsOf(stateWith({ recording }));
  expect(rows.map(({ frame, figure }) => `${frame.name}:${frame.line} ${figure}`)).toEqual([
    "f:6 58.3%",
    "k:7 41.7%",
  ]);
});

test("a run of library frames that most stacks share is one box, and loses no callee", async () => {
  const recording = await recordingOf({ "A B C D E F": 50, "A B C D E g": 45, "A B H": 5 });
  const { top } = graphOf(stateWith({ recording }));
  const names = (zoomed, folds) =>
    layOut(zoomed, 1000, folds)
      .map((row) =>
        row
          .map(({ node, folded = [node] }) => folded.map(({ frame }) => frame.name).join(""))
          .join(),
      )
      .join(" ");
  expect(names(top, false)).toBe("all A B C,H D E F,g");
  expect(names(top, true)).toBe("all ABCD H,E F,g");
  const zoom = [..."ABCDEg"].map((name) => ({ name, line: 1 }));
  expect(names(findZoomPath(top, zoom), true)).toBe("all ABCDE g");
});

test("beside operations, what runs outside them has its trunk folded too", async () => {
  const recording = await recordingOf({ "books|view": 90, "A B C D E": 10 });
  const [, first] = layOut(graphOf(stateWith({ recording })).top, 1000, true);
  expect(first.map(({ folded }) => folded?.length)).toEqual([undefined, 4]);
});

test("callers and callees keep a library's function under My code, and name the lines that ran", async () => {
  const recording = await recordingOf({ "a:4 B C": 8, "a:5 d": 2 });
  const focused = (identity, fields) =>
    graphOf(stateWith({ recording, focus: { identity, firstLine: 0 }, ...fields }));
  expect(outline(focused("C.py:C", { ownOnly: true }).callers)).toBe("C=8(B=8(a=8))");
  const { top } = focused("a.py:a", { lines: true });
  expect([top, ...top.children].map(({ frame, total }) => [frame.line, total])).toEqual([
    [0, 10],
    [4, 8],
    [5, 2],
  ]);
});

test("a zoom follows its function into each other view", async () => {
  const recording = await recordingOf({ "A a B C d E": 8, "A b d": 20 });
  const zoom = [..."AaBCd"].map((name) => ({ name, line: 1 }));
  const carried = (steps, wasInverted, fields) =>
    carryZoom(steps, wasInverted, graphOf(stateWith({ recording, ...fields })));
  const names = (steps) => steps.map(({ name }) => name).join("");
  const own = carried(zoom, false, { ownOnly: true });
  expect(names(own)).toBe("aBd");
  expect(names(carried(own, false, {}))).toBe("AaBCd");
  expect(names(carried(zoom.slice(0, 4), false, { ownOnly: true }))).toBe("aB");
  const inverted = carried(zoom, false, { shape: "inverted" });
  expect(names(inverted)).toBe("Ed");
  expect(names(carried(inverted, true, {})).at(-1)).toBe("d");
});

const SERVICE = {
  "books|Server BookView@class Run Serializer@class Run SELECT@query": 40,
  "books|Server BookView@class Run blurb:3@template Render": 20,
  "health|Server Json": 15,
  "health|Server view:7": 5,
  "app:1 Pandas@import Load": 20,
};

test("the headline ranks what the service works on, and start-up gives way to it", async () => {
  const rowsOf = async (weights) => {
    const state = stateWith({ recording: await recordingOf(weights), ranksMore: true });
    const work = workRowsOf(state).map(
      (row) => `${row.figure} ${row.kind} ${row.name} ${row.aside}`,
    );
    return [
      work.map((text) => text.trim()),
      heavyLineRowsOf(state).rows.map(({ frame }) => frame.name),
    ];
  };
  expect(await rowsOf(SERVICE)).toEqual([
    [
      "75.0% operation books",
      "25.0% operation health",
      "50.0% query SELECT",
      "18.8% package Json in health",
    ],
    ["Serializer", "blurb", "view"],
  ]);
  const saved = profileOf({ "view Q@query": 50, Own: 50 });
  saved.frames[1].function = 'SELECT "book"."id", "book"."title" FROM "book" LIMIT ?';
  Object.assign(saved.frames[2], { function: "[liveflame]", file: "" });
  const recording = await savedSource(saved, "").profile(DEFAULT_QUERY);
  expect(workRowsOf(stateWith({ recording })).map(({ name }) => name)).toEqual([
    '… FROM "book" LIMIT ?',
  ]);
  expect(await rowsOf({ "app:1 Pandas@import Numpy@import Load": 20 })).toEqual([
    ["100.0% import Pandas"],
    ["app"],
  ]);
});

test("the graph opens by operation, and what the page saves opens the same", async () => {
  const recording = await recordingOf(SERVICE);
  const state = stateWith({ recording });
  const firstRow = (fields) =>
    graphOf({ ...state, ...fields }).top.children.map(({ frame }) => frame.name);
  expect(firstRow({})).toEqual(["books", "health"]);
  expect(firstRow({ hidesStartUp: false })).toEqual(["books", "health", "app"]);
  expect(firstRow({ byOperation: false })).toEqual(["Server"]);
  const drawn = outline(graphOf(state).top);
  const saved = readProfile(JSON.stringify(pageProfileOf(state, recording, null)));
  const again = await savedSource(saved, "").profile(DEFAULT_QUERY);
  expect(outline(graphOf(stateWith({ recording: again })).top)).toBe(drawn);
});

test("a baseline counts only for the time in which it was sampled", async () => {
  const recording = await recordingOf({ a: 5e6 });
  const grown = async (weight, sampled) => {
    const before = { recording: await recordingOf({ a: weight }, { sampled }) };
    return heavyLineRowsOf(stateWith({ recording, before, baseline: {} })).rows.map(
      ({ figure }) => figure,
    );
  };
  expect(await grown(1e6, 10)).toEqual(["+400 ms/s"]);
  expect(await grown(1e6, 2)).toEqual([]);
  expect(await grown(0, 0)).toEqual(["100.0%"]); // no comparison at all
});

/** The state of a page that has opened the file. */
function listsOf(source) {
  const [replica, log] = [new StreamReplica(), new FindingLog()];
  source.watch(DEFAULT_QUERY, (message) => {
    replica.apply(message);
    log.apply(message.findings, replica.tree);
  });
  return { threads: replica.threads, findings: log.findings };
}

test("a slow operation's row opens the call that hangs", () => {
  const row = (id, seconds, ongoing) => ({
    ...{ id, seconds, ongoing, kind: "slow_operation", operation: "x", operation_id: id },
    ...{ pid: 1, thread: 1, start: 0, summary: "", stack: [] },
  });
  const findings = [row(1, 60, false), row(2, 6, true), row(3, 48, true), row(4, 7, true)];
  const rows = findingRowsOf(stateWith(listsOf(savedSource(profileOf({}, { findings }), ""))));
  expect(rows.map(({ finding }) => finding.operation_id)).toEqual([3]);
});

test("a view survives its address, and nonsense is passed over", () => {
  const selection = { range: { from: 1.5, to: 9 }, pid: 7, state: "io_wait", label: "a:b&c=#%+ é" };
  const thread = { key: "7-8", pid: 7, id: 8, name: "a:b" };
  const query = { ...DEFAULT_QUERY, ...selection, thread, mode: "wall", last: null };
  const view = {
    ...{
      query,
      shape: "table",
      lines: true,
      ownOnly: true,
      hidesIdle: false,
      foldsTrunk: false,
      byOperation: false,
      hidesStartUp: false,
      openFinding: "7-3",
      per: "operation",
    },
    ...{ span: { from: 1, to: 2 }, chosenPane: "workers", lanesOpen: false, search: "x&token=y" },
    lineFilter: { path: "C:/a b.py", line: 3 },
    sourceLine: { path: "/a.py", line: 4 },
    focus: { identity: "m:A.b", firstLine: 2 },
    sort: { column: "total", isReversed: true },
    baseline: { source: service, query: { ...query, pid: null, thread: null } },
    zoom: [{ name: "a::b", line: 0 }],
  };
  expect(Object.keys(view).sort()).toEqual(Object.keys(DEFAULT_OPTIONS).sort());
  expect(readFragment(fragmentOf(view), service)).toEqual(view);
  expect(fragmentOf(DEFAULT_OPTIONS)).toBe("");
  const junk = "mode=x&last=-1&window=9-1&pid=a&thread=3&zoom=%&view=&timeline=1e999&state=nap";
  const read = readFragment(junk, service);
  expect({ ...read, query: fitQuery(read.query, service.modes) }).toEqual(DEFAULT_OPTIONS);
});

test("a file with any one field damaged is refused by name, or can be shown", async () => {
  const stack = [{ function: "f", file: "/a.py", line: 1 }];
  const [who, span] = [
    { pid: 1, id: 1 },
    { start: 1, seconds: 1 },
  ];
  const good = JSON.stringify({
    ...profileOf({ "a b": 5 }),
    labels: [{ operation: "x" }],
    processes: [{ pid: 1, command: "a", started: 1, cpu: 1 }],
    operations: [{ name: "x", count: 1, p50: 1, p99: 1, cpu: 1, slowest: [{ ...who, ...span }] }],
    findings: [
      {
        ...who,
        ...span,
        kind: "k",
        summary: "",
        stack,
        cycle: [{ name: "t", waits_for: "gil", stack }],
      },
    ],
    timeline: { from: 0, to: 10, edges: [0, 10], series: { cpu: [1] } },
    current: {
      threads: [{ ...who, name: "t", state: "running", since: 1, stack }],
      tasks: { total: 1, groups: [{ ...who, count: 1, since: 1, stack }] },
    },
  });
  const pathsOf = (value) =>
    Object.entries(typeof value === "object" ? value : {}).flatMap(([key, inner]) => [
      [key],
      ...pathsOf(inner).map((path) => [key, ...path]),
    ]);
  const faults = [];
  let refused = 0;
  for (const path of pathsOf(JSON.parse(good))) {
    for (const junk of [undefined, null, -7, 0.5, 1e300, "x", [], {}]) {
      const saved = JSON.parse(good);
      path.slice(0, -1).reduce((value, key) => value[key], saved)[path.at(-1)] = junk;
      try {
        const source = savedSource(readProfile(JSON.stringify(saved)), "");
        const recording = await source.profile({ ...DEFAULT_QUERY, label: "operation:x" });
        const state = stateWith({
          recording,
          ...listsOf(source),
          timeline: await source.timeline(),
        });
        findingRowsOf(state);
        heavyLineRowsOf(state);
      } catch (error) {
        if (error instanceof FileError) refused++;
        else faults.push(`${path.join(".")} = ${JSON.stringify(junk)}: ${error}`);
      }
    }
  }
  expect(faults).toEqual([]);
  expect(refused).toBeGreaterThan(500);
});

test("source is coloured without losing a character", () => {
  const lines = ['x = """if', 'a""" if "#" else 0  # or', "'open"];
  const tokens = tokenize(lines);
  expect(tokens.map((line) => line.map(([, text]) => text).join(""))).toEqual(lines);
  expect(
    tokens[1]
      .map(([kind]) => kind)
      .filter(Boolean)
      .join(),
  ).toBe("string,keyword,string,keyword,comment");
});
