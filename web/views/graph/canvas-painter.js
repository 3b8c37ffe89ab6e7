// Draws the rows that are in sight. It works in device pixels, so edges are sharp at any density.

import { changeOf } from "../../analysis/significant-change.js";
import { formatChange, formatCount, formatShare } from "../../base/formatting.js";
import { briefName, locationOf } from "../../model/frame.js";
import { Palette } from "./frame-colours.js";

/** @import { Comparison } from "../../analysis/significant-change.js" */
/** @import { CallNode } from "../../model/call-tree.js" */
/** @import { Frame } from "../../model/frame.js" */
/** @import { DisplayedProfile } from "../../state/displayed-profile.js" */
/** @import { SearchMatches } from "../../state/search-matches.js" */
/** @import { Box } from "./box-layout.js" */

/**
 * Lengths are in CSS pixels.
 * @typedef {object} Scene
 * @property {DisplayedProfile | null} displayed
 * @property {Box[][]} rows
 * @property {number} width
 * @property {number} height
 * @property {number} scrollTop
 * @property {number} zoomDepth
 * @property {SearchMatches | null} matches
 * @property {Box[]} outlined
 */

export const ROW_HEIGHT = 21;
const PADDING = 6;
const NARROWEST_LABEL = 30;
const NARROWEST_GLYPH = 3;
const MIN_GLYPHS = 2;
const ELLIPSIS_WIDTH = 10;

/** @param {Box} box @param {SearchMatches} matches */
export function isMatch({ node, merged, folded = [node] }, { test, holds }) {
  return merged
    ? merged.some(holds)
    : folded.some(({ frame }) => frame.kind !== "root" && test(frame));
}

/** What a box of several frames is called, or null. @param {Box} box */
export function groupNameOf({ merged, folded }) {
  const names = folded?.map(({ frame }) => briefName(frame));
  if (names) return `${names.length} library frames, ${names[0]} to ${names.at(-1)}`;
  return merged && merged.length > 1 ? `${formatCount(merged.length)} narrow frames` : null;
}

/** A node's share of the whole, or in a comparison its change. @param {CallNode} node @param {DisplayedProfile} displayed */
export function figureOf({ total, before }, { tree, comparison }) {
  if (!comparison) return formatShare(total / tree.root.total);
  return formatChange(changeOf(total, before, comparison).change, comparison);
}

/** From -1, for gone, to 1, for new; 0 if no change is clear. @param {CallNode} node @param {Comparison} comparison */
function trendOf(node, comparison) {
  const { before, after, change, isSignificant } = changeOf(node.total, node.before, comparison);
  return isSignificant ? change / Math.max(before, after) : 0;
}

export class Painter {
  #context;
  #palette;
  #styleKey = "";
  /** The fill and the alpha as last set: most boxes repeat them, and setting them is slow. @type {string | CanvasPattern} */
  #fill = "";
  #alpha = 1;
  #ratio = devicePixelRatio;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("this browser cannot draw on a canvas");
    this.#context = context;
    this.#palette = new Palette(context);
  }

  /** Follows the theme, and the screen's density. */
  #restyle() {
    const styleKey = `${document.documentElement.dataset.theme} ${devicePixelRatio}`;
    if (styleKey === this.#styleKey) return;
    this.#styleKey = styleKey;
    this.#ratio = devicePixelRatio;
    this.#palette = new Palette(this.#context);
  }

  /** @param {Scene} scene */
  paint(scene) {
    const { displayed, rows, scrollTop, height } = scene;
    this.#restyle();
    this.#clear(scene);
    if (!displayed) return;
    const end = Math.min(rows.length, Math.ceil((scrollTop + height) / ROW_HEIGHT));
    for (let depth = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT)); depth < end; depth++) {
      for (const box of rows[depth]) this.#paintBox(box, scene, displayed);
    }
    for (const box of scene.outlined) this.#outline(box, scene);
  }

  /** @param {Scene} scene */
  #clear({ width, height }) {
    const context = this.#context;
    const { canvas } = context;
    const across = Math.floor(width * this.#ratio);
    const down = Math.floor(height * this.#ratio);
    if (canvas.width !== across) canvas.width = across;
    if (canvas.height !== down) canvas.height = down;
    canvas.style.width = `${across / this.#ratio}px`;
    canvas.style.height = `${down / this.#ratio}px`;
    this.#fill = "";
    context.globalAlpha = this.#alpha = 1;
    context.clearRect(0, 0, across, down);
    context.font = this.#palette.font;
    context.textBaseline = "middle";
  }

  /** @param {string | CanvasPattern} fill */
  #setFill(fill) {
    if (fill !== this.#fill) this.#context.fillStyle = this.#fill = fill;
  }

  /** @param {number} alpha */
  #setAlpha(alpha) {
    if (alpha !== this.#alpha) this.#context.globalAlpha = this.#alpha = alpha;
  }

  /** In device pixels, less the gap between boxes. @param {Box} box @param {Scene} scene */
  #rectangleOf({ left, width, row }, { scrollTop }) {
    const snap = (/** @type {number} */ length) => Math.round(length * this.#ratio);
    const gap = Math.max(1, snap(1));
    const top = row * ROW_HEIGHT - scrollTop;
    const x = snap(left);
    const y = snap(top);
    const across = snap(left + width) - x;
    const w = across > 2 * gap ? across - gap : Math.max(1, across);
    return { x, y, w, h: snap(top + ROW_HEIGHT) - y - gap };
  }

  /** @param {Box} box @param {Scene} scene @param {DisplayedProfile} displayed */
  #paintBox(box, scene, displayed) {
    const context = this.#context;
    const palette = this.#palette;
    const ratio = this.#ratio;
    const { frame } = box.node;
    const { comparison } = displayed;
    const { x, y, w, h } = this.#rectangleOf(box, scene);
    const isFound = scene.matches !== null && isMatch(box, scene.matches);
    const isFaded = !isFound && (scene.matches !== null || box.node.depth < scene.zoomDepth);

    this.#setAlpha(isFaded ? 0.3 : 1);
    if (isFound) this.#setFill(palette.match);
    else if (box.merged || box.folded) this.#setFill(palette.merged);
    else if (comparison) this.#setFill(palette.fillOfTrend(trendOf(box.node, comparison)));
    else this.#setFill(palette.fillOf(frame));
    if (box.width < 8) {
      context.fillRect(x, y, w, h);
    } else {
      context.beginPath();
      context.roundRect(x, y, w, h, 3 * ratio);
      context.fill();
    }

    if (box.width >= NARROWEST_LABEL) {
      const isBright = isFound || (frame.kind === "own" && !box.merged && !isFaded && !comparison);
      this.#setFill(isBright ? palette.ownInk : palette.ink);
      this.#setAlpha(isFaded ? 0.7 : 1);
      context.setTransform(ratio, 0, 0, ratio, x, Math.round(y + h / 2 + ratio / 2));
      this.#label(box, displayed);
      context.resetTransform();
    }
  }

  /**
   * The name first; then the share and the location, if they fit.
   * @param {Box} box @param {DisplayedProfile} displayed
   */
  #label(box, displayed) {
    const { node, width } = box;
    const { lines } = displayed;
    const context = this.#context;
    const { frame } = node;
    let room = width - 2 * PADDING;
    const own = lines && frame.line > 0 ? `${frame.name}:${frame.line}` : frame.name;
    const groupName = groupNameOf(box);
    const used = this.#fillCut(
      { name: groupName ?? own, kind: frame.kind, context: frame.context },
      room,
    );
    if (groupName) return;
    room -= used + PADDING;
    if (room < NARROWEST_LABEL) return;

    this.#setAlpha(this.#alpha * 0.8);
    const share = figureOf(node, displayed);
    const shareWidth = context.measureText(share).width;
    if (shareWidth > room) return;
    context.fillText(share, width - PADDING - shareWidth, 0);
    const location = lines ? frame.shortFile : locationOf(frame);
    if (context.measureText(location).width + 3 * PADDING < room - shareWidth) {
      context.fillText(location, used + 2.5 * PADDING, 0);
    }
  }

  /**
   * Draws as much of a name as fits, and returns the width that it took. The class goes first,
   * since the method says more.
   * @param {Pick<Frame, "name" | "kind" | "context">} frame @param {number} room
   */
  #fillCut(frame, room) {
    const { name } = frame;
    const context = this.#context;
    const most = Math.floor(room / NARROWEST_GLYPH); // a name may be kilobytes long
    const whole = name.length > most ? Infinity : context.measureText(name).width;
    if (whole <= room) {
      context.fillText(name, PADDING, 0);
      return whole;
    }
    const method = briefName(frame);
    let text = method.slice(0, most);
    const { width } = context.measureText(text);
    if (width > room || text !== method) {
      const glyphs = [...text];
      const count = Math.floor(glyphs.length * Math.min(1, (room - ELLIPSIS_WIDTH) / width));
      text = count < MIN_GLYPHS ? "" : `${glyphs.slice(0, count).join("")}…`;
    }
    context.fillText(text, PADDING, 0, room + PADDING / 2);
    return room;
  }

  /** @param {Box} box @param {Scene} scene */
  #outline(box, scene) {
    const context = this.#context;
    const { x, y, w, h } = this.#rectangleOf(box, scene);
    const thickness = Math.round(1.5 * this.#ratio);
    this.#setAlpha(1);
    context.strokeStyle = this.#palette.ink;
    context.lineWidth = thickness;
    context.beginPath();
    const inset = thickness / 2;
    context.roundRect(x + inset, y + inset, Math.max(1, w - thickness), h - thickness, thickness);
    context.stroke();
  }
}
