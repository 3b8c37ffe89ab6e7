// The card that describes a box of the graph.

import { formatCount, formatShare, formatWeight } from "../format.js";
import { locationOf } from "../state/frame.js";
import { KINDS, MARKERS, MODES } from "../words.js";
import { byId, setText } from "./dom.js";

/** @import { Kind } from "../state/frame.js" */
/** @import { Box } from "../state/layout.js" */
/** @import { Profile } from "../state/store.js" */

const OFFSET = 16;
const MARGIN = 8;

/**
 * @param {Box} box @param {Profile} profile
 * @returns {{name: string, kind: Kind | "", place: string, note: string}}
 */
function describe({ node, crowd }, { query, hidden }) {
  if (crowd && crowd.length > 1) {
    const name = `${formatCount(crowd.length)} narrow frames`;
    return { name, kind: "", place: "", note: "Zoom in on their caller, or search for one." };
  }
  const { frame } = node;
  let note = "";
  if (frame.kind === "marker") note = MARKERS.get(frame.name) ?? "";
  if (frame.kind === "native" && /\+0x[\da-f]+$/.test(frame.name)) {
    note = "There is no symbol for this address. The library's debug symbols would name it.";
  }
  if (frame.kind === "root") {
    note = `All ${MODES[query.mode]} in this window${hidden ? ", but for parked tasks" : ""}.`;
  }
  return { name: frame.name, kind: frame.kind, place: locationOf(frame, frame.file), note };
}

export class Tooltip {
  #card = byId("tooltip");

  hide() {
    this.#card.hidden = true;
  }

  /**
   * @param {Box} box @param {Profile} profile
   * @param {{x: number, y: number}} anchor in the window's coordinates
   */
  show(box, profile, anchor) {
    const { name, kind, place, note } = describe(box, profile);
    setText(byId("tooltip-name"), name);
    setText(byId("tooltip-place"), place);
    setText(byId("tooltip-note"), note);
    const badge = byId("tooltip-kind");
    badge.dataset.kind = kind;
    setText(badge, kind && KINDS[kind]);
    for (const field of /** @type {const} */ (["total", "self"])) {
      const key = field === "self" ? "shownSelf" : field;
      const weight = (box.crowd ?? [box.node]).reduce((sum, node) => sum + node[key], 0);
      const share = weight / profile.tree.root.total;
      setText(byId(`tooltip-${field}`), formatWeight(weight));
      setText(byId(`tooltip-${field}-share`), formatShare(share));
      byId(`tooltip-${field}-bar`).style.width = `${share * 100}%`;
    }

    const card = this.#card;
    card.hidden = false;
    const { offsetWidth, offsetHeight } = card;
    const left = Math.min(anchor.x + OFFSET, innerWidth - offsetWidth - MARGIN);
    const fitsBelow = anchor.y + OFFSET + offsetHeight + MARGIN < innerHeight;
    const top = fitsBelow ? anchor.y + OFFSET : anchor.y - OFFSET - offsetHeight;
    card.style.translate = `${Math.round(Math.max(MARGIN, left))}px ${Math.round(top)}px`;
  }
}
