// Around the source: the finding that led there, and its stack or its cycle of waits.

import { formatClock, formatSeconds } from "../../base/formatting.js";
import { evidenceOf } from "../../state/finding-rows.js";
import { byId, setText } from "../../widgets/dom-helpers.js";
import { makeStackList } from "../../widgets/stack-list.js";
import { makeCycleList } from "./deadlock-cycle.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Store } from "../../state/store.js" */

/** @param {Store} store @param {Actions} actions */
export function mountFindingDetails(store, actions) {
  const showStack = makeStackList(byId("evidence-stack"), actions.moveToFrame);
  const showCycle = makeCycleList(byId("cycle"), actions.moveToFrame);
  const rewind = byId("evidence-rewind");
  const call = byId("evidence-call");
  const worker = byId("evidence-worker");

  store.subscribe((state) => {
    const { source, processes, query } = state;
    const evidence = evidenceOf(state);
    const finding = evidence?.finding;
    const cycle = finding?.cycle ?? [];
    byId("evidence").hidden = !finding;
    byId("evidence-frames").hidden = !evidence || evidence.stack.length + cycle.length === 0;
    byId("evidence-stack").hidden = cycle.length > 0;
    byId("cycle").hidden = cycle.length === 0;
    setText(
      byId("evidence-frames-title"),
      cycle.length > 0 ? "Who waits for whom" : "How it got there",
    );
    showStack(evidence?.stack);
    showCycle(cycle);
    if (!finding) return;

    const { start, seconds, ongoing, pid, operation_id: id, operation: name = "" } = finding;
    byId("evidence").dataset.tone = finding.isWarning ? "warn" : "bad";
    setText(byId("evidence-title"), finding.title);
    const length = seconds > 0 ? ` · ${formatSeconds(seconds)}${ongoing ? " so far" : ""}` : "";
    setText(byId("evidence-when"), `${formatClock(start)}${length} · pid ${pid}`);
    setText(byId("evidence-summary"), finding.summary);
    rewind.hidden = !source.isLive || id !== undefined;
    call.hidden = !source.isLive || id === undefined;
    worker.hidden = processes.length < 2 || query.pid === pid || !pid;
    worker.onclick = () => actions.showProcess(pid);
    rewind.onclick = () => actions.showMoment(finding);
    call.onclick = () => actions.showCall({ id: String(id), name, isOngoing: ongoing });
  });
}
