// Profiles that are written by hand, for exact numbers.

/**
 * A saved profile of 10 s, from stacks such as "a b:7": capitals are a library's, and 7 is a line.
 * "name|" leads the stack of an operation, and "Book@class" is a context frame.
 */
export function profileOf(weights, fields = {}) {
  const [frames, stacks, samples, labels] = [[], [], [], []];
  for (const [text, cpu] of Object.entries(weights)) {
    const [words, operation] = text.split("|").reverse();
    words.split(" ").forEach((word, depth) => {
      const [place, context] = word.split("@");
      const [name, line = 1] = place.split(":");
      const own = context === "class" || name === name.toLowerCase();
      const file = context === "query" || context === "import" ? "" : `/${name}.py`;
      frames.push({
        function: name,
        file,
        line: +line,
        first_line: 1,
        own,
        ...(context && { context }),
      });
      stacks.push([depth ? stacks.length - 1 : -1, frames.length - 1]);
    });
    const labelled = operation && { labels: labels.push({ operation }) - 1 };
    samples.push({ stack: stacks.length - 1, thread: 0, cpu, ...labelled });
  }
  const head = {
    format: "liveflame.profile",
    version: 1,
    modes: ["cpu"],
    from: 0,
    to: 10,
    hz: 100,
  };
  const who = { pid: 1, python: "3", command: "a", threads: [{ pid: 1, id: 1, name: "t" }] };
  return { ...head, ...who, lost: {}, frames, stacks, samples, labels, ...fields };
}

/** The same, as a file to give to the page. */
export function fileOf(weights, fields) {
  return { name: "it.json", buffer: Buffer.from(JSON.stringify(profileOf(weights, fields))) };
}

/** Numbers from 0 to 1 that are the same in every run. */
export function seededRandom(seed) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}
