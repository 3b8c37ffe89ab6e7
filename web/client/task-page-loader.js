// Fetches the pages of /api/v1/tasks that the task list shows. Each request has the profiler count
// every task, so there is one at a time, and the more tasks there are the rarer they get.

import { blameOf } from "../analysis/blamed-frame.js";
import { printable } from "../base/formatting.js";
import { makeFrame } from "../model/frame.js";
import { reasonOf } from "./http-requests.js";
import { poll } from "./poller.js";

/** @import { WireFrame, WireTasks } from "../model/api-types.js" */
/** @import { Store } from "../state/store.js" */
/** @import { TaskPageQuery } from "../state/task-rows.js" */

/** Counting takes 0.4 µs a task, so this holds the refreshes to 1% of a core. */
const REFRESH_SECONDS_PER_TASK = 40e-6;
const TYPING_MS = 200;
const MAX_GROUPS = 100;
const EMPTY_PAGE = { total: 0, next: null, groups: [], tasks: [] };

/** @template {{stack: WireFrame[]}} T @param {T} row */
function withFrames(row) {
  const stack = row.stack.map(makeFrame);
  return { ...row, stack, blame: blameOf(stack) };
}

/** @param {WireTasks} reply */
function pageOf({ total, next_offset: next, groups, tasks }) {
  return {
    total,
    next,
    error: null,
    groups: groups.slice(0, MAX_GROUPS).map(withFrames),
    tasks: tasks.map((task) => ({ ...withFrames(task), name: printable(task.name) })),
  };
}

/**
 * Returns the way to say which pages to keep, and the keys of those to fetch and keep fresh.
 * @param {Store} store @returns {(open: Map<string, TaskPageQuery>, visible: Set<string>) => void}
 */
export function loadTaskPages(store) {
  /** @type {[key: string, query: TaskPageQuery][]} */
  let wanted = [];
  /** Counts the pages that came into sight unloaded, so that each is fetched at once. */
  let opened = 0;
  let missing = "";
  let searched = "";
  const isLoaded = (/** @type {string} */ key) => store.state.taskPages.has(key);

  poll(store, {
    requestKey: () => (wanted.length > 0 ? opened : null),
    refreshSeconds: ({ frozenAt, tasks }) =>
      frozenAt === null ? Math.max(1, tasks.total * REFRESH_SECONDS_PER_TASK) : Infinity,
    async load({ source, taskPages, taskList: { search } }) {
      if (search !== searched) await new Promise((resolve) => setTimeout(resolve, TYPING_MS));
      searched = store.state.taskList.search;
      const readAt = (/** @type {string} */ key) => taskPages.get(key)?.at ?? -1;
      const [key, query] = wanted.sort(([a], [b]) => readAt(a) - readAt(b))[0] ?? [];
      if (search !== searched || !key || (isLoaded(key) && store.state.frozenAt !== null))
        return {};
      const page = await source
        .tasks(query)
        .then(pageOf, (error) => ({ ...EMPTY_PAGE, error: reasonOf(error) }));
      if (isLoaded(key) && store.state.frozenAt !== null) return {};
      return {
        taskPages: new Map(store.state.taskPages).set(key, { ...page, at: store.state.now }),
      };
    },
  });

  return (open, visible) => {
    const { taskPages } = store.state;
    wanted = [...open].filter(([key]) => visible.has(key));
    const first = wanted.find(([key]) => !isLoaded(key))?.[0] ?? "";
    const isNew = first !== "" && first !== missing;
    const kept = [...taskPages].filter(([key]) => open.has(key));
    missing = first;
    opened += Number(isNew);
    if (isNew || kept.length < taskPages.size) store.update({ taskPages: new Map(kept) });
  };
}
