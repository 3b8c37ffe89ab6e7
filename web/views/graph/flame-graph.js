// The flame graph: scrolling, the pointer, and the keyboard's cursor.
// The canvas is only as large as what is in sight; a spacer gives the scroll bar its length.

import { memo } from "../../base/memo.js";
import { locationOf } from "../../model/frame.js";
import { InvertedNode } from "../../model/inverted-tree.js";
import { graphOf } from "../../state/displayed-profile.js";
import { findMatches } from "../../state/search-matches.js";
import { zoomedNode } from "../../state/zoom-path.js";
import { byId, setText } from "../../widgets/dom-helpers.js";
import { boxAt, layOut, layOutBothWays } from "./box-layout.js";
import { Painter, ROW_HEIGHT, figureOf, isMatch } from "./canvas-painter.js";
import { Tooltip } from "./tooltip.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Frame } from "../../model/frame.js" */
/** @import { Graph } from "../../state/displayed-profile.js" */
/** @import { SearchMatches } from "../../state/search-matches.js" */
/** @import { Store } from "../../state/store.js" */
/** @import { ZoomStep } from "../../state/zoom-path.js" */
/** @import { Box } from "./box-layout.js" */

/** `pivot` is the row of the function in focus, or else of the zoomed frame. */
const layoutOf = memo(
  /** @param {Graph | null} graph @param {readonly ZoomStep[]} zoom @param {number} width @param {boolean} foldsTrunk */
  (graph, zoom, width, foldsTrunk) => {
    const node = zoomedNode(graph, zoom);
    if (node && graph?.callers) return layOutBothWays(graph.callers, node, width);
    const rows = node ? layOut(node, width, foldsTrunk && !graph?.isInverted) : [];
    return { rows, pivot: rows.findIndex(([box]) => box.node === node) };
  },
);

/** @param {Box[]} boxes @returns {Box | undefined} */
function widest(boxes) {
  return boxes.reduce((best, box) => (box.width > best.width ? box : best), boxes[0]);
}

export class FlameView {
  #scroller = byId("graph");
  #spacer = byId("graph-spacer");
  #painter = new Painter(byId("canvas", HTMLCanvasElement));
  #tooltip = new Tooltip();
  #store;
  #actions;
  /** In the window's coordinates. @type {{x: number, y: number} | null} */
  #pointer = null;
  /** A path, so that it outlives a snapshot. @type {{path: Frame[], isInverted: boolean} | null} */
  #cursor = null;
  /** The choices for which the pivot, and then the search's match, were last scrolled into sight. */
  #revealed = { pivot: "", search: "" };

  /** @param {Store} store @param {Actions} actions */
  constructor(store, actions) {
    this.#store = store;
    this.#actions = actions;
    const scroller = this.#scroller;
    const { redraw } = store;
    const spacer = this.#spacer; // not the scroller, whose bar is no frame
    /** What was under the pointer when the button went down. @type {Box | undefined} */
    let pressed;

    /** @param {PointerEvent} event */
    const point = (event) => {
      this.#pointer = { x: event.clientX, y: event.clientY };
      this.#cursor = null;
      redraw();
    };
    spacer.onpointermove = point;
    spacer.onpointerdown = (event) => {
      point(event);
      pressed = this.#hovered();
    };
    spacer.onclick = () => {
      this.#enter(pressed);
      pressed = undefined; // it would keep its whole tree alive
    };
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
    this.#watchDensity();
    store.subscribe(() => this.#render());
  }

  /** The frame under the pointer or the cursor. */
  get frame() {
    return (this.#hovered() ?? this.#cursorBox())?.node.frame;
  }

  /** To the widest box that touches this one. @param {-1 | 1} way */
  moveAcross(way) {
    this.#move(({ row, left, width }) => {
      const slack = Math.min(0.01, width / 4);
      const touches = (/** @type {Box} */ box) =>
        box.left < left + width - slack && box.left + box.width > left + slack;
      return widest(this.#layout().rows[row + way]?.filter(touches) ?? []);
    });
  }

  /** @param {-1 | 1} step */
  moveAlong(step) {
    this.#move((box) => {
      const row = this.#layout().rows[box.row];
      return row[row.indexOf(box) + step];
    });
  }

  moveToMatch() {
    const { state } = this.#store;
    const graph = graphOf(state);
    const matches = findMatches(graph?.displayed ?? null, state.search);
    if (!matches?.best || !graph) return;
    const { best } = matches;
    const isPlain = graph.top === graph.displayed.tree.root;
    const find = () =>
      widest(
        this.#layout()
          .rows.flat()
          .filter(
            (box) =>
              !box.merged && !box.folded && (isPlain ? box.node === best : isMatch(box, matches)),
          ),
      );
    if (isPlain && !find()) this.#actions.zoomTo(best.path()); // out of sight
    this.#scroller.focus();
    this.#setCursor(find());
  }

  enterCursor() {
    this.#enter(this.#cursorBox());
  }

  /** Zooms in; among callers and callees, goes on to that function's. @param {Box | undefined} box */
  #enter(box) {
    const node = box?.merged && box.merged.length > 1 ? box.node.parent : box?.node;
    if (!node) return;
    if (box?.folded) this.#actions.toggleTrunk();
    else if (this.#store.state.focus) this.#actions.focusOn(node.frame);
    else this.#actions.zoomTo(node.path());
    if (this.#store.state.sourceLine) this.#actions.showSource(node.frame);
  }

  /** The first move only shows the cursor. @param {(from: Box) => Box | undefined} step */
  #move(step) {
    const { rows, pivot } = this.#layout();
    const from = this.#cursorBox();
    this.#setCursor(from ? step(from) : rows[pivot]?.[0]);
  }

  /** @param {Box | undefined} box */
  #setCursor(box) {
    const displayed = graphOf(this.#store.state)?.displayed;
    if (!box || !displayed) return;
    const { node, row } = box;
    this.#cursor = { path: node.path(), isInverted: node instanceof InvertedNode };
    this.#pointer = null;
    this.#scrollTo(row);
    setText(
      byId("graph-speech"),
      `${node.frame.name} ${locationOf(node.frame)}, ${figureOf(node, displayed)}`,
    );
    this.#store.redraw();
  }

  /** Brings a row into sight, by the least distance. @param {number} row @param {number} [below] the rows to show under it */
  #scrollTo(row, below = 1) {
    const scroller = this.#scroller;
    this.#fitSpacer();
    const least = (row + 1 + below) * ROW_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min((row - 1) * ROW_HEIGHT, Math.max(least, scroller.scrollTop));
  }

  /** Brings what the user has just chosen into sight. @param {SearchMatches | null} matches */
  #reveal(matches) {
    const { focus, zoom, shape, lines, ownOnly, foldsTrunk, byOperation, search } =
      this.#store.state;
    const { rows, pivot } = this.#layout();
    if (rows.length === 0) return;
    const inSight = this.#scroller.clientHeight / ROW_HEIGHT;
    const choices = JSON.stringify([
      focus,
      zoom.map(({ name }) => name),
      shape,
      lines,
      ownOnly,
      foldsTrunk,
      byOperation,
      pivot, // new data may fold or unfold the rows above it
      (focus || zoom.length > 0) && this.#scroller.clientHeight,
    ]);
    if (choices !== this.#revealed.pivot) {
      if (focus) this.#scroller.scrollTop = (pivot + 0.5 - inSight / 2) * ROW_HEIGHT;
      else this.#scrollTo(pivot, inSight / 2);
    }
    const isNew = matches && search + choices !== this.#revealed.search;
    const best = isNew && widest(rows.flat().filter((box) => isMatch(box, matches)));
    if (best) this.#scrollTo(best.row);
    // A match may come only with later data.
    this.#revealed = { pivot: choices, search: isNew && !best ? "" : search + choices };
  }

  #layout() {
    const { state } = this.#store;
    const graph = state.shape === "table" ? null : graphOf(state);
    return layoutOf(graph, state.zoom, this.#scroller.clientWidth, state.foldsTrunk);
  }

  #cursorBox() {
    if (!this.#cursor) return undefined;
    const { path, isInverted } = this.#cursor;
    return this.#layout()
      .rows.flat()
      .find(({ node }) => {
        if (node instanceof InvertedNode !== isInverted) return false;
        if (node.depth !== path.length || (node.parent && node.frame.key !== path.at(-1)?.key))
          return false;
        return node.path().every(({ key }, index) => key === path[index].key);
      });
  }

  #hovered() {
    if (!this.#pointer) return undefined;
    const { left, top } = this.#spacer.getBoundingClientRect();
    const row = Math.floor((this.#pointer.y - top) / ROW_HEIGHT);
    return boxAt(this.#layout().rows[row], this.#pointer.x - left);
  }

  /** @param {Box} box */
  #anchorOf({ left, row }) {
    const origin = this.#spacer.getBoundingClientRect();
    return { x: origin.left + left, y: origin.top + (row + 0.5) * ROW_HEIGHT };
  }

  #fitSpacer() {
    this.#spacer.style.height = `${this.#layout().rows.length * ROW_HEIGHT}px`;
  }

  #render() {
    const { state } = this.#store;
    const { zoom, search, focus, shape } = state;
    const scroller = this.#scroller;
    scroller.hidden = byId("canvas").hidden = shape === "table";
    const displayed = shape === "table" ? null : (graphOf(state)?.displayed ?? null);
    const { rows, pivot } = this.#layout();
    this.#fitSpacer();
    const matches = displayed && findMatches(displayed, search);
    this.#reveal(matches);
    const outlined = this.#hovered() ?? this.#cursorBox();
    this.#painter.paint({
      displayed,
      rows,
      width: scroller.clientWidth,
      height: scroller.clientHeight,
      scrollTop: scroller.scrollTop,
      zoomDepth: focus ? 0 : zoom.length,
      matches,
      outlined: [outlined, focus && rows[pivot]?.[0]].flatMap((box) => box ?? []),
    });
    this.#spacer.classList.toggle("on-frame", outlined !== undefined);
    if (!outlined || !displayed) this.#tooltip.hide();
    else this.#tooltip.show(outlined, displayed, this.#pointer ?? this.#anchorOf(outlined));
  }

  /** The pixel density changes as the window moves between screens. */
  #watchDensity() {
    const onChange = () => {
      this.#watchDensity();
      this.#store.redraw();
    };
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", onChange, {
      once: true,
    });
  }
}
