// What the page saves of a service that has ended.

import { expect, test } from "@playwright/test";
import { profileOf } from "../support/synthetic-profile.js";
import { pageProfileOf } from "../../../web/client/page-profile.js";
import { readProfile } from "../../../web/client/saved-file-parser.js";
import { savedSource } from "../../../web/client/saved-file-source.js";
import { DEFAULT_QUERY } from "../../../web/model/query.js";
import { StreamReplica } from "../../../web/model/stream-replica.js";
import { Store } from "../../../web/state/store.js";

test("a blocked thread is saved with the holder of its lock", async () => {
  const frame = (name) => ({ function: name, file: "/a.py", line: 3, own: true });
  const holder = { pid: 1, id: 2, name: "holder", stack: [frame("fetch")] };
  const blocked = { ...holder, lock: "cache_lock", taken_at: frame("refresh") };
  const threads = [{ pid: 1, id: 1, name: "waiter", stack: [], blocked_by: blocked }, holder];
  const current = {
    threads: threads.map((thread) => ({ ...thread, state: "lock_wait", since: 0 })),
    tasks: { total: 0, groups: [] },
  };
  const source = savedSource(profileOf({ a: 1 }, { current }), "");
  const replica = new StreamReplica();
  source.watch(DEFAULT_QUERY, (message) => replica.apply(message));
  const state = { ...new Store(source, null).state, threads: replica.threads };
  const saved = pageProfileOf(state, await source.profile(DEFAULT_QUERY), null);
  expect(readProfile(JSON.stringify(saved)).current.threads).toMatchObject([
    { blocked_by: blocked },
    { blocked_by: null },
  ]);
});
