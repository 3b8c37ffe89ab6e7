// Numbers and the program's own text, made fit to read.

/** Controls, line separators, and the marks that would reorder the text around them. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const ESCAPES = new Map([
  ["\n", "\\n"],
  ["\r", "\\r"],
  ["\t", "\\t"],
]);

/** @param {string} text */
export function printable(text) {
  if (!/[^ -~]/.test(text)) return text; // nearly all text is plain ASCII
  return text.replace(
    UNPRINTABLE,
    (mark) => ESCAPES.get(mark) ?? `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

const LONGEST_SOURCE_LINE = 1000;

/** A minified template is one line of any length. @param {string} line */
export function printableSource(line) {
  return printable(line.slice(0, LONGEST_SOURCE_LINE).replaceAll("\t", "    "));
}

/** For a value under 1,000. @param {number} value */
function threeDigits(value) {
  return value.toFixed(value < 9.995 ? 2 : Number(value < 99.95));
}

/** @param {number} microseconds */
function formatMicroseconds(microseconds) {
  if (microseconds === 0) return "0";
  if (microseconds < 999.5) return `${Math.round(microseconds) || "<1"} µs`;
  if (microseconds < 999.5e3) return `${threeDigits(microseconds / 1e3)} ms`;
  if (microseconds < 600e6) return `${threeDigits(microseconds / 1e6)} s`;
  if (microseconds < 7200e6) return `${threeDigits(microseconds / 60e6)} min`;
  return `${threeDigits(microseconds / 3600e6)} h`;
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
  return formatMicroseconds(seconds * 1e6);
}

/** @param {number} weight @param {string} [unit] a mode's; microseconds unless it is "bytes" */
export function formatWeight(weight, unit) {
  return unit === "bytes" ? formatBytes(weight) : formatMicroseconds(weight);
}

/** @typedef {{unit: string, per: "second" | "operation" | "window"}} RateUnit */

/** @param {number} weight @param {RateUnit} rate */
export function formatPer(weight, { unit, per }) {
  const suffix = { second: "/s", operation: "/op", window: "" }[per];
  return weight < 0.5 ? "0" : formatWeight(weight, unit) + suffix;
}

/** @param {number} weight @param {RateUnit} rate */
export function formatChange(weight, rate) {
  const size = formatPer(Math.abs(weight), rate);
  return size === "0" ? size : (weight > 0 ? "+" : "−") + size;
}

/** @param {number} seconds */
export function formatAge(seconds) {
  if (seconds < 1) return "<1 s";
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} d`;
}

/** @param {number} share 1 is the whole */
export function formatShare(share) {
  if (share > 0 && share < 0.0001) return "<0.01%";
  return `${(share * 100).toFixed(share > 0 && share < 0.01 ? 2 : 1)}%`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(power && 1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** Not by Intl, whose set-up delays the first paint. @param {number} count */
export function formatCount(count) {
  return String(Math.round(count)).replace(/\B(?=(?:\d{3})+$)/g, ",");
}

/** @param {number} perSecond */
export function formatRate(perSecond) {
  if (perSecond >= 1) return `${formatCount(Math.round(perSecond))}/s`;
  if (perSecond >= 1 / 60) return `${Math.round(perSecond * 60)}/min`;
  return `${Math.round(perSecond * 3600)}/h`;
}

/** Local time of day. @param {number} time in Unix seconds */
export function formatClock(time) {
  return new Date(time * 1000).toTimeString().slice(0, 8);
}

/** @param {number} from @param {number} to */
export function formatWindow(from, to) {
  const day = to - from < 86400 ? "" : `${new Date(from * 1000).toDateString().slice(4)}, `;
  return `${day}${formatClock(from)} – ${formatClock(to)}`;
}
