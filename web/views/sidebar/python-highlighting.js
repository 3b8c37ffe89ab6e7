// Just enough of Python's syntax to colour it.

/** @typedef {[kind: "" | "comment" | "string" | "keyword", text: string]} SyntaxToken */

const KEYWORDS =
  "and as assert async await break class continue def del elif else except finally for from " +
  "global if import in is lambda nonlocal not or pass raise return try while with yield " +
  "False None True";
const TOKEN = new RegExp(
  String.raw`(#.*)|("""|''')|("(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?)|\b(?:${KEYWORDS.replaceAll(" ", "|")})\b`,
  "g",
);

/** @param {readonly string[]} lines @returns {SyntaxToken[][]} */
export function tokenize(lines) {
  /** The quotes of a string that an earlier line has left open. */
  let open = "";
  return lines.map((line) => {
    /** @type {SyntaxToken[]} */
    const tokens = [];
    let at = 0;
    /** @param {SyntaxToken[0]} kind @param {number} end */
    const take = (kind, end) => {
      if (end > at) tokens.push([kind, line.slice(at, end)]);
      at = end;
    };
    /** @param {number} from */
    const takeLongString = (from) => {
      const end = line.indexOf(open, from);
      take("string", end < 0 ? line.length : end + open.length);
      if (end >= 0) open = "";
    };
    if (open) takeLongString(0);
    while (at < line.length) {
      TOKEN.lastIndex = at;
      const match = TOKEN.exec(line);
      take("", match?.index ?? line.length);
      if (!match) break;
      open = match[2] ?? "";
      if (open) takeLongString(at + open.length);
      else take(match[1] ? "comment" : match[3] ? "string" : "keyword", at + match[0].length);
    }
    return tokens;
  });
}
