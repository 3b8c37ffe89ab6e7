// The thread list, and below it the stack of the thread that the cursor is on.

import { blameOf, blameText } from "../../analysis/blamed-frame.js";
import { formatAge, formatClock } from "../../base/formatting.js";
import { spansProcesses } from "../../base/lists.js";
import { memo } from "../../base/memo.js";
import { locationOf } from "../../model/frame.js";
import { stateLabel } from "../../model/thread.js";
import { frameMatches, needleOf } from "../../state/search-matches.js";
import { listTimeOf, paneOf } from "../../state/store.js";
import {
  byId,
  makeGilBadge,
  makeNotice,
  noticeOf,
  setText,
  setValue,
} from "../../widgets/dom-helpers.js";
import { makeStackList } from "../../widgets/stack-list.js";
import { TwoLineRow } from "../../widgets/two-line-row.js";
import { CursorList } from "../../widgets/virtual-list.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Thread } from "../../model/thread.js" */
/** @import { Store } from "../../state/store.js" */

/** @param {Thread} thread @param {string} needle */
function threadMatches({ name, pid, id, state, holdsGil, leaf }, needle) {
  const text = `${name} ${pid} ${id} ${stateLabel(state)} ${holdsGil ? "GIL" : ""}`;
  return (
    text.toLowerCase().includes(needle) || leaf.path().some((frame) => frameMatches(frame, needle))
  );
}

const matchingThreads = memo((/** @type {Thread[]} */ threads, /** @type {string} */ search) => {
  const needle = needleOf(search);
  return needle ? threads.filter((thread) => threadMatches(thread, needle)) : threads;
});

class ThreadRow extends TwoLineRow {
  #gil = makeGilBadge();

  constructor() {
    super();
    this.state.before(this.#gil);
  }

  /** @param {Thread} thread @param {number} now @param {boolean} namesProcess */
  showThread({ pid, name, holdsGil, state, since, leaf, blockedBy }, now, namesProcess) {
    const detail = blameText(blameOf(leaf.path()));
    const aside = [namesProcess && pid, blockedBy && `behind ${blockedBy.name}`]
      .filter(Boolean)
      .join(" · ");
    this.show({ name, aside, state: stateLabel(state), detail });
    this.#gil.hidden = !holdsGil;
    this.state.dataset.state = state;
    setText(this.age, formatAge(now - since));
    this.age.title = `Since ${formatClock(since)}`;
  }
}

/** Returns the list, for the keys. @param {Store} store @param {Actions} actions */
export function mountThreadList(store, actions) {
  const search = byId("thread-search", HTMLInputElement);
  const dumpButton = byId("dump", HTMLButtonElement);
  const showDumpNotice = makeNotice(byId("banner-dump"));
  const showHolder = makeNotice(byId("lock-holder"));
  const showStack = makeStackList(byId("stack"), actions.showFrame);
  const list = new CursorList("threads", store, () => new ThreadRow(), {
    items: ({ dump, threads, threadSearch }) =>
      matchingThreads(dump?.threads ?? threads, threadSearch),
    keyOf: ({ key }) => key,
    selected: ({ query }) => query.thread?.key,
    onChoose: actions.toggleThread,
    onMove: actions.inspect,
  });
  search.oninput = () => actions.searchThreads(search.value);
  dumpButton.onclick = actions.dump;

  store.subscribe((state) => {
    if (paneOf(state) !== "threads") return;
    const { dump } = state;
    const threads = dump?.threads ?? state.threads;
    list.cursor = state.inspected;
    const { current } = list;
    setValue(search, state.threadSearch);
    setText(byId("stack-title"), dump ? "Mixed stack" : "Stack");
    setText(byId("stack-thread"), current ? `${current.name} · ${current.id}` : "");
    showStack(current?.leaf.path());
    const holder = current?.blockedBy;
    showHolder(
      holder
        ? noticeOf(
            `${holder.name} holds ${holder.lock || "the lock"}`,
            holder.takenAt && `taken in ${holder.takenAt.name}, ${locationOf(holder.takenAt)}`,
            "Its stack",
            () => actions.inspect(holder),
          )
        : null,
    );
    byId("threads-none").hidden = current !== undefined || threads.length === 0;
    dumpButton.hidden = !state.source.isLive;
    dumpButton.disabled = state.connection.kind !== "open";
    setText(dumpButton, dump ? "Dump again" : "Native dump");
    showDumpNotice(
      dump && noticeOf(`Dump of ${formatClock(dump.at)}`, "", "Close", actions.closeDump),
    );
    const namesProcess = spansProcesses(threads);
    list.show((row, thread) => row.showThread(thread, dump?.at ?? listTimeOf(state), namesProcess));
  });
  return list;
}
