// The graph's colours. The theme gives each kind of frame its range, and a hash of the frame's
// name picks from it: a function looks the same at every moment, in every graph and every run.

/** @import { Frame } from "../../model/frame.js" */

const SHADES = 24;
const HATCH_PITCH = 6;

/** FNV-1a, reduced to a shade. @param {string} text */
function shadeOf(text) {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  }
  return (hash >>> 8) % SHADES;
}

/** The theme's colours at the moment when it was made. */
export class Palette {
  /** @type {WeakMap<Frame, string>} */
  #fills = new WeakMap();
  #ranges;

  /** @param {CanvasRenderingContext2D} context */
  constructor(context) {
    const style = getComputedStyle(context.canvas);
    const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
    const range = (/** @type {string} */ kind) => read(`${kind}-range`).split(/\s+/).map(Number);
    this.#ranges = {
      own: range("own"),
      library: range("library"),
      stdlib: range("stdlib"),
      native: range("native"),
    };
    this.font = `500 12px ${style.fontFamily}`;
    this.ink = read("text");
    this.ownInk = read("own-ink");
    this.plain = read("frame-plain");
    this.operation = read("operation");
    this.query = read("query");
    this.merged = read("frame-merged");
    this.match = read("match");
    this.same = read("same");
    this.grew = read("grew-ramp").split(/\s+/);
    this.shrank = read("shrank-ramp").split(/\s+/);
    this.hatch = makeHatch(context, read("marker"), read("marker-stripe"));
  }

  /** Orange and blue, which colour-blind users can tell apart too. @param {number} trend from -1 to 1 */
  fillOfTrend(trend) {
    if (trend === 0) return this.same;
    const ramp = trend > 0 ? this.grew : this.shrank;
    return ramp[Math.min(ramp.length - 1, Math.floor(Math.abs(trend) * ramp.length))];
  }

  /** @param {Frame} frame */
  fillOf(frame) {
    if (frame.kind === "root") return this.plain;
    if (frame.kind === "marker") return this.hatch;
    if (frame.kind === "operation" || frame.kind === "query") return this[frame.kind];
    let fill = this.#fills.get(frame);
    if (!fill) {
      const [hue, hueSpan, saturation, lightness, lightnessSpan] = this.#ranges[frame.kind];
      const shade = shadeOf(frame.name) / SHADES;
      // The frames of one package share a hue, so that each library reads as a block.
      const tint = frame.kind === "own" ? shade : shadeOf(frame.shortFile.split("/")[0]) / SHADES;
      fill = `hsl(${hue + tint * hueSpan} ${saturation}% ${lightness + shade * lightnessSpan}%)`;
      this.#fills.set(frame, fill);
    }
    return fill;
  }
}

/** @param {CanvasRenderingContext2D} target @param {string} ground @param {string} stripe */
function makeHatch(target, ground, stripe) {
  const tile = document.createElement("canvas");
  const size = (tile.width = tile.height = Math.max(2, Math.round(HATCH_PITCH * devicePixelRatio)));
  const context = tile.getContext("2d");
  if (!context) return ground;
  context.fillStyle = ground;
  context.fillRect(0, 0, size, size);
  context.strokeStyle = stripe;
  context.lineWidth = size / 4;
  for (const shift of [-size, 0, size]) {
    context.moveTo(shift - 1, size + 1);
    context.lineTo(shift + size + 1, -1);
  }
  context.stroke();
  return target.createPattern(tile, "repeat") ?? ground;
}
