// The page's copies of the server's rules give the answers that the C tests read from the same file.

import { readFileSync } from "node:fs";
import { expect, test } from "@playwright/test";
import { blamedFrame } from "../../../web/analysis/blamed-frame.js";
import { FindingLog } from "../../../web/analysis/finding-groups.js";
import { waitsForWork } from "../../../web/analysis/idle-threads.js";
import { hasChanged, overdispersionOf } from "../../../web/analysis/significant-change.js";
import { contextsAfterCall, packageNameOf } from "../../../web/analysis/stack-contexts.js";
import { CallTree } from "../../../web/model/call-tree.js";
import { isInline, makeFrame, shortFileOf } from "../../../web/model/frame.js";
import { sampleWeightOf } from "../../../web/model/modes.js";
import { findingRowsOf } from "../../../web/state/finding-rows.js";

const vectors = JSON.parse(readFileSync(new URL("../../rule_vectors.json", import.meta.url)));

const RULES = {
  short_file: shortFileOf,
  blame({ stack }) {
    const frames = stack.map(makeFrame);
    return frames.indexOf(blamedFrame(frames));
  },
  inline: isInline,
  headline({ stack }) {
    const contexts = stack.map(makeFrame).reduce(contextsAfterCall, {});
    const nameOf = (frame) => (frame ? packageNameOf(frame) : "");
    return {
      package: nameOf(contexts.library),
      import: nameOf(contexts.import),
      is_importing: Boolean(contexts.isImporting),
    };
  },
  waits_for_work: ({ stack }) => waitsForWork(stack.map(makeFrame)),
  finding_order({ findings }) {
    const log = new FindingLog(findings.map((each) => ({ ...each, name: each.kind })));
    // The vector has the newest first, as the API does, and the stream has it last.
    const rows = findings.map((each, index) => ({
      ...each,
      ...{ index, id: findings.length - index, summary: "", stack: -1 },
      ...{ group: `${each.repeats ?? index}`, operation: `${each.repeats ?? index}` },
      start: -each.ago - each.seconds,
    }));
    log.apply({ first: 0, dropped: 0, rows: rows.reverse() }, new CallTree());
    const state = { findings: log.findings, query: { range: null }, frozenAt: null, now: 0 };
    return findingRowsOf(state).map(({ finding }) => finding.index);
  },
  sample_weight: (vector) => Math.round(sampleWeightOf(vector)),
  overdispersion: (vector) => overdispersionOf(vector, vector.share),
  changed: ({ before, after, exposure }) => hasChanged(before, after, exposure, 1),
};

for (const [name, cases] of Object.entries(vectors)) {
  test(`the rule ${name} agrees with the server's`, () => {
    expect(cases.length).toBeGreaterThan(0);
    for (const vector of cases)
      expect.soft(RULES[name](vector), JSON.stringify(vector)).toEqual(vector.expect);
  });
}
