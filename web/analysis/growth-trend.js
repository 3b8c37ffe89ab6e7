// A count's recent history, and whether it keeps growing.

/** Seconds for each point. A fast leak shows on the first scale, and a slow one on the last. */
const SCALE_SECONDS = [1, 10, 60];
const POINTS = 30;
const PARTS = 5;
const MIN_POINTS = 2 * PARTS;
/** Tasks that come and go at random stray from their mean by about its square root. */
const DEVIATIONS = 3;

/**
 * @typedef {object} Growth
 * @property {number} rise
 * @property {number} seconds
 * @property {readonly number[]} counts
 */

/**
 * Whether each fifth lies wholly above the mean of the one before, and the rise is beyond chance.
 * A step, a spike and a sawtooth all fail.
 * @param {number[]} counts
 */
export function keepsRising(counts) {
  if (counts.length < MIN_POINTS) return false;
  const last = counts[counts.length - 1];
  if (last - counts[0] < Math.max(1, DEVIATIONS * Math.sqrt(last))) return false;
  const edge = (/** @type {number} */ part) => Math.round((part * counts.length) / PARTS);
  let mean = -1;
  for (let part = 0; part < PARTS; part++) {
    const run = counts.slice(edge(part), edge(part + 1));
    if (Math.min(...run) <= mean) return false;
    mean = run.reduce((sum, count) => sum + count) / run.length;
  }
  return true;
}

/** The least count of each step: a leak lifts the floor, and a burst of work does not. */
class TrendScale {
  /** @type {readonly number[]} */
  counts = [];
  /** @type {Growth | null} */
  growth = null;
  /** @type {number[]} */
  #slots = [];
  #slot = NaN;
  #least = Infinity;
  #step;

  /** @param {number} step */
  constructor(step) {
    this.#step = step;
  }

  /** @param {number} time @param {number} count */
  add(time, count) {
    const slot = Math.floor(time / this.#step);
    if (slot !== this.#slot && this.#least < Infinity) this.#close();
    this.#slot = slot;
    this.#least = Math.min(this.#least, count);
  }

  #close() {
    const counts = [...this.counts, this.#least].slice(-POINTS);
    this.counts = counts;
    this.#slots = [...this.#slots, this.#slot].slice(-POINTS);
    const seconds = (this.#slot - this.#slots[0]) * this.#step;
    this.growth = keepsRising(counts) ? { rise: this.#least - counts[0], seconds, counts } : null;
    this.#least = Infinity;
  }
}

export class Trend {
  #scales = SCALE_SECONDS.map((step) => new TrendScale(step));

  /** @param {number} time @param {number} count */
  add(time, count) {
    for (const scale of this.#scales) scale.add(time, count);
  }

  /** On the finest scale that shows any. */
  get growth() {
    return this.#scales.find((scale) => scale.growth)?.growth ?? null;
  }

  /** The counts to draw. A new array whenever they change. */
  get counts() {
    return this.growth?.counts ?? this.#scales[0].counts;
  }
}
