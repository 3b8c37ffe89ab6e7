// The parts that need no browser.

import { expect, test } from "@playwright/test";
import { formatAge, formatCount, formatShare, formatWeight } from "../../../web/base/formatting.js";
import { makeFrame } from "../../../web/model/frame.js";
import { invert } from "../../../web/model/inverted-tree.js";
import { StreamReplica } from "../../../web/model/stream-replica.js";
import { findMatches } from "../../../web/state/search-matches.js";
import { findZoomPath } from "../../../web/state/zoom-path.js";
import { boxAt, layOut } from "../../../web/views/graph/box-layout.js";

const frame = (id, name, file = "/a.py") => ({
  id,
  function: name,
  file,
  line: 1,
  first_line: 1,
  own: file === "/a.py",
});
const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);

function apply(replica, fields) {
  const empty = { frames: [], stacks: [], weights: [], threads: [], exited: [] };
  replica.apply({ type: "delta", ...empty, ...fields });
  replica.tree.sum();
  return replica;
}

function siblings(ids, weight) {
  return {
    frames: ids.map((id) => frame(id, `f${id}`)),
    stacks: ids.map((id) => [id, -1, id]),
    weights: ids.map((id) => [id, weight]),
  };
}

test("narrow siblings share a box, so that their time is not taken for their caller's", () => {
  const { tree } = apply(new StreamReplica(), siblings(range(100_000), 1));
  const [, row] = layOut(tree.root, 1000);
  expect(row).toHaveLength(1);
  expect(row[0].width).toBeCloseTo(1000);
  expect(boxAt(row, 999).merged.length).toBe(100_000);
  expect(boxAt(row, 1001)).toBeUndefined();
});

test("nothing recurses", () => {
  const depth = 50_000;
  const { tree } = apply(new StreamReplica(), {
    frames: [frame(0, "again"), frame(1, "end")],
    stacks: range(depth).map((id) => [id, id - 1, Number(id === depth - 1)]),
    weights: [[depth - 1, 7]],
  });
  const leaf = tree.stack(depth - 1);
  expect(layOut(tree.root, 100).length).toBe(depth + 1);
  expect(layOut(invert(tree), 100).length).toBe(depth + 1);
  expect(findZoomPath(tree.root, leaf.path()) === leaf).toBe(true);
  expect(findMatches({ tree, lines: true }, "again").share).toBe(1);
  expect(findMatches({ tree, lines: true }, "end").holds(tree.stack(0))).toBe(true);
});

test("a stack that is defined twice is one node, however the tree has grown between", () => {
  const ids = range(1000);
  const stacksFrom = (first) => ids.map((id) => [first + id, Math.floor(id / 7) - 1, id % 7]);
  const frames = range(7).map((id) => frame(id, `f${id}`));
  const { tree } = apply(new StreamReplica(), { frames, stacks: [0, 1000].flatMap(stacksFrom) });
  expect(tree.columns.size).toBe(1001);
  expect(ids.every((id) => tree.stack(1000 + id) === tree.stack(id))).toBe(true);
});

test("a tree asks to be renewed once most of it has left the window", () => {
  const replica = apply(new StreamReplica(), { type: "snapshot", ...siblings(range(10), 1) });
  const ids = range(30_000, 10);
  expect(apply(replica, siblings(ids, 5)).isBloated).toBe(false);
  expect(apply(replica, { weights: ids.map((id) => [id, -5]) }).isBloated).toBe(true);
  expect(replica.tree.root.total).toBe(10);
  // Or else a snapshot full of weightless stacks would be asked for over and over.
  expect(apply(new StreamReplica(), { type: "snapshot", ...siblings(ids, 0) }).isBloated).toBe(
    false,
  );
});

test("a thread's id can end and be used again in one message", () => {
  const row = (name) => ({ pid: 1, id: 2, name, stack: -1 });
  const replica = apply(new StreamReplica(), { threads: [row("old")] });
  apply(replica, { exited: [row("old")], threads: [row("new")] });
  expect(replica.threads.map(({ name }) => name)).toEqual(["new"]);
});

test("a frame has a kind and a short file name", () => {
  for (const [file, kind, shortFile, module] of [
    ["/srv/app/views.py", "own", "views.py", "views"],
    ["<stdin>", "own", "<stdin>", ""],
    ["/v/lib/python3.12/site-packages/flask/app.py", "library", "flask/app.py", "flask.app"],
    ["/usr/lib/python3/dist-packages/six.py", "library", "six.py", "six"],
    ["/usr/lib64/python3.13t/json/encoder.py", "stdlib", "json/encoder.py", "json.encoder"],
    ["<frozen runpy>", "stdlib", "<frozen runpy>", "runpy"],
    ["", "marker", ""],
  ]) {
    expect(makeFrame({ ...frame(0, "f", file), module, own: kind === "own" })).toMatchObject({
      kind,
      shortFile,
    });
  }
  const installed = frame(0, "f", "/v/lib/python3.12/site-packages/shop/cart.py");
  expect(makeFrame({ ...installed, own: true, module: "shop.cart" })).toMatchObject({
    kind: "own",
    shortFile: "shop/cart.py",
  });
});

test("numbers round into the right unit", () => {
  expect(
    [0, 999, 1000, 999_600, 12_340_000, 600e6, 7200e6].map((weight) => formatWeight(weight)).join(),
  ).toBe("0,999 µs,1.00 ms,1.00 s,12.3 s,10.0 min,2.00 h");
  expect([0, 900, 1536, 5 * 2 ** 30].map((weight) => formatWeight(weight, "bytes")).join()).toBe(
    "0 B,900 B,1.5 KiB,5 GiB",
  );
  expect([0, 999, 1000, 1234567].map(formatCount).join(" ")).toBe("0 999 1,000 1,234,567");
  expect([0, 1e-6, 0.004, 1].map(formatShare).join()).toBe("0.0%,<0.01%,0.40%,100.0%");
  expect([-1, 119.9, 120, 7200, 172_800].map(formatAge).join()).toBe("<1 s,119 s,2 min,2 h,2 d");
});
