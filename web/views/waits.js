// The strip above a graph of task time: its switches, what its weights mean, and where they lie.

import { formatCount, formatShare, formatWeight } from "../format.js";
import { locationOf } from "../state/frame.js";
import { longestWaits } from "../state/waits.js";
import { byId, make, setText } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { Profile, Query, Store } from "../state/store.js" */
/** @import { FlameView } from "./flame.js" */

const CHIPS = 3;
const ROWS_BELOW = 2;

/** @param {Profile} profile */
function hiddenText({ hidden }) {
  if (!hidden) return "";
  const { tasks, name, weight } = hidden;
  const who = tasks === 1 ? "1 parked task" : `${tasks ? formatCount(tasks) : "once"} parked tasks`;
  const time = formatWeight(weight).replace(" ", "\u00a0");
  return `Hidden: ${who} (${time}), ${tasks === 1 ? "" : "most "}in ${name}.`;
}

/** @param {Store} store @param {Actions} actions @param {FlameView} flame */
export function mountWaits(store, actions, flame) {
  const nest = byId("nest", HTMLInputElement);
  const hide = byId("hide-parked", HTMLInputElement);
  nest.onchange = actions.toggleNest;
  hide.onchange = actions.toggleParked;
  const chips = Array.from({ length: CHIPS }, () => {
    const [name, share] = [make("span", ""), make("strong", "")];
    return { name, share, button: make("button", "", name, share) };
  });
  byId("wait-chips").append(...chips.map(({ button }) => button));

  /** @type {Query | undefined} */
  let revealed;

  store.subscribe(({ query, profile, hidesParked, zoom }) => {
    byId("waits").hidden = query.mode !== "tasks";
    nest.checked = query.nest;
    hide.checked = hidesParked;
    const shown = profile?.query.mode === "tasks" ? profile : null;
    const waits = shown ? longestWaits(shown) : [];
    setText(byId("waits-hidden"), shown ? hiddenText(shown) : "");
    byId("wait-chips").hidden = waits.length === 0;
    chips.forEach(({ name, share, button }, index) => {
      button.hidden = index >= waits.length;
      if (!shown || button.hidden) return;
      const { frame, weight, node } = waits[index];
      setText(name, frame.name);
      setText(share, formatShare(weight / shown.tree.root.total));
      button.title = `${frame.name}, ${locationOf(frame)}: find it in the graph`;
      button.onclick = () => flame.moveTo(node);
    });
    if (shown && waits.length > 0 && shown.query !== revealed) {
      // A framework's plumbing alone can fill the screen.
      if (!zoom) flame.scrollTo(waits[0].node, ROWS_BELOW);
      revealed = shown.query;
    }
  });
}
