// The flame graph, callers on top: scrolling, the pointer, and the keyboard's cursor.
// The canvas is only as large as what is in sight; a spacer gives the scroll bar its length.

import { formatShare } from "../format.js";
import { locationOf } from "../state/frame.js";
import { boxAt, layOut } from "../state/layout.js";
import { memo } from "../state/memo.js";
import { findMatches } from "../state/search.js";
import { heaviest } from "../state/tree.js";
import { zoomedNode } from "../state/zoom.js";
import { byId, setText } from "./dom.js";
import { Painter, ROW_HEIGHT } from "./painter.js";
import { Tooltip } from "./tooltip.js";

/** @import { Actions } from "../actions.js" */
/** @import { Frame } from "../state/frame.js" */
/** @import { Box } from "../state/layout.js" */
/** @import { Profile, Store } from "../state/store.js" */
/** @import { Node } from "../state/tree.js" */
/** @import { Zoom } from "../state/zoom.js" */

const rowsOf = memo(
  /** @param {Profile | null} profile @param {Zoom | null} zoom @param {number} width */
  (profile, zoom, width) => {
    const node = zoomedNode(profile, zoom);
    return node ? layOut(node, width) : [];
  },
);

export class FlameView {
  #scroller = byId("graph");
  #spacer = byId("graph-spacer");
  #painter = new Painter(byId("canvas", HTMLCanvasElement));
  #tooltip = new Tooltip();
  #store;
  #actions;
  /** In the window's coordinates. @type {{x: number, y: number} | null} */
  #pointer = null;
  /** A path, like the zoom, so that it outlives a snapshot. @type {Frame[] | null} */
  #cursor = null;
  /** What was under the pointer when the button went down. @type {Frame[] | undefined} */
  #pressed;

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    const scroller = this.#scroller;
    const redraw = () => store.update({});
    const spacer = this.#spacer; // not the scroller, whose bar is no frame

    /** @param {PointerEvent} event */
    const point = (event) => {
      this.#pointer = { x: event.clientX, y: event.clientY };
      this.#cursor = null;
      redraw();
    };
    spacer.onpointermove = point;
    spacer.onpointerdown = (event) => {
      point(event);
      const box = this.#hovered();
      this.#pressed = (box?.crowd && box.crowd.length > 1 ? box.node.parent : box?.node)?.path();
    };
    spacer.onclick = () => this.#pressed && actions.zoomTo(this.#pressed);
    spacer.onpointerleave = () => {
      this.#pointer = null;
      redraw();
    };
    scroller.onblur = () => {
      this.#cursor = null;
      redraw();
    };
    scroller.onscroll = redraw;
    new ResizeObserver(redraw).observe(scroller);
    this.#watchScreen();
    store.subscribe(() => this.#render());
  }

  moveUp() {
    this.#move((node) => node.parent);
  }

  moveDown() {
    this.#move((node) => {
      const boxes = this.#rows()[node.depth + 1] ?? [];
      return heaviest(boxes.map((box) => box.node).filter(({ parent }) => parent === node));
    });
  }

  /** @param {-1 | 1} step */
  moveAlong(step) {
    this.#move((node) => {
      const row = this.#rows()[node.depth];
      return row[row.findIndex((box) => box.node === node) + step]?.node;
    });
  }

  moveToMatch() {
    const { profile, search } = this.#store.state;
    const best = findMatches(profile, search)?.best;
    if (best) this.moveTo(best);
  }

  /** @param {Node} node */
  moveTo(node) {
    if (this.#boxOf(node)?.crowd !== null) this.#actions.zoomTo(node.path()); // out of sight
    this.#scroller.focus();
    this.#setCursor(node);
  }

  /** @param {Node} node @param {number} below how many of the rows under it to show too */
  scrollTo(node, below) {
    this.#fitSpacer();
    const scroller = this.#scroller;
    const top = node.depth * ROW_HEIGHT;
    const least = top + (1 + below) * ROW_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(top - ROW_HEIGHT, Math.max(least, scroller.scrollTop));
  }

  zoomToCursor() {
    if (this.#cursor) this.#actions.zoomTo(this.#cursor);
  }

  /** The first move only shows the cursor. @param {(from: Node) => Node | null | undefined} step */
  #move(step) {
    const { profile, zoom } = this.#store.state;
    const from = this.#cursorBox()?.node;
    const to = from ? step(from) : zoomedNode(profile, zoom);
    if (to) this.#setCursor(to);
  }

  /** @param {Node} node */
  #setCursor(node) {
    this.#cursor = node.path();
    this.#pointer = null;
    this.scrollTo(node, 1);
    const share = formatShare(node.total / this.#rows()[0][0].node.total);
    setText(byId("graph-speech"), `${node.frame.name} ${locationOf(node.frame)}, ${share}`);
    this.#store.update({});
  }

  #rows() {
    const { profile, zoom } = this.#store.state;
    return rowsOf(profile, zoom, this.#scroller.clientWidth);
  }

  /** @param {Node | undefined} node @returns {Box | undefined} */
  #boxOf(node) {
    return node && this.#rows()[node.depth]?.find((box) => box.node === node);
  }

  #cursorBox() {
    if (!this.#cursor) return undefined;
    return this.#boxOf(this.#store.state.profile?.tree.find(this.#cursor));
  }

  #hovered() {
    if (!this.#pointer) return undefined;
    const { left, top } = this.#spacer.getBoundingClientRect();
    const depth = Math.floor((this.#pointer.y - top) / ROW_HEIGHT);
    return boxAt(this.#rows()[depth], this.#pointer.x - left);
  }

  /** @param {Box} box */
  #anchorOf({ left, node }) {
    const origin = this.#spacer.getBoundingClientRect();
    return { x: origin.left + left, y: origin.top + (node.depth + 0.5) * ROW_HEIGHT };
  }

  #fitSpacer() {
    this.#spacer.style.height = `${this.#rows().length * ROW_HEIGHT}px`;
  }

  #render() {
    const { profile, zoom, search } = this.#store.state;
    const scroller = this.#scroller;
    this.#fitSpacer();
    const outlined = this.#hovered() ?? this.#cursorBox();
    this.#painter.paint({
      rows: this.#rows(),
      width: scroller.clientWidth,
      height: scroller.clientHeight,
      scrollTop: scroller.scrollTop,
      zoomDepth: zoom?.path.length ?? 0,
      lines: profile?.query.lines ?? false,
      matches: findMatches(profile, search),
      outlined,
    });
    this.#spacer.classList.toggle("on-frame", outlined !== undefined);
    if (!outlined || !profile) this.#tooltip.hide();
    else this.#tooltip.show(outlined, profile, this.#pointer ?? this.#anchorOf(outlined));
  }

  /** Follows the theme, and the density as the window moves between screens. */
  #watchScreen() {
    const queries = ["(prefers-color-scheme: dark)", `(resolution: ${devicePixelRatio}dppx)`];
    const watch = new AbortController();
    const onChange = () => {
      watch.abort();
      this.#watchScreen();
      this.#painter.restyle();
      this.#store.update({});
    };
    for (const query of queries) {
      matchMedia(query).addEventListener("change", onChange, { signal: watch.signal });
    }
  }
}
