// The line above the graph: how the view is narrowed, the way back, and what it adds up to.

import { formatWeight, formatWindow } from "../format.js";
import { memo } from "../state/memo.js";
import { MODES, stateLabel } from "../words.js";
import { byId, make, setText } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { Store } from "../state/store.js" */
/** @import { Zoom } from "../state/zoom.js" */

const CRUMBS = 3;

/** @param {Store} store @param {Actions} actions */
export function mountTrail(store, actions) {
  const chip = byId("thread-chip");
  const stateChip = byId("state-chip");
  const crumbs = byId("crumbs");
  chip.onclick = () => actions.setQuery({ thread: null });
  stateChip.onclick = () => actions.setQuery({ state: null });

  /** @param {string} label @param {number} depth */
  function crumb(label, depth) {
    const button = make("button", "crumb", label);
    button.onclick = () => {
      actions.zoomOutTo(depth);
      byId("graph").focus(); // this button is about to go
    };
    return button;
  }

  const showZoom = memo((/** @type {Zoom | null} */ zoom) => {
    if (!zoom) {
      crumbs.replaceChildren(make("span", "muted hint", "Click a frame to zoom in"));
      return;
    }
    const first = Math.max(0, zoom.path.length - CRUMBS);
    crumbs.replaceChildren(
      crumb("Reset zoom", 0),
      ...(first > 0 ? [make("span", "muted", "…")] : []),
      ...zoom.path.slice(first).map((frame, index) => crumb(frame.name, first + index + 1)),
    );
  });

  store.subscribe(({ zoom, query, profile }) => {
    showZoom(zoom);
    chip.hidden = !query.thread;
    setText(byId("thread-chip-name"), query.thread?.name ?? "");
    stateChip.hidden = !query.state;
    setText(stateChip, query.state ? `Only ${stateLabel(query.state)}` : "");
    if (!profile) return;
    const total = profile.tree.root.total;
    setText(byId("total"), total ? `${formatWeight(total)} of ${MODES[profile.query.mode]}` : "");
    setText(byId("bounds"), formatWindow(profile.from, profile.to));
  });
}
