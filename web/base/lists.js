// Questions that several views ask of a list of rows.

/**
 * The first row of each kind, and then the rest, so that one kind cannot fill a short list.
 * @template T @param {readonly T[]} rows @param {(row: T) => string} kindOf
 */
export function oneOfEachKindFirst(rows, kindOf) {
  const seen = new Set();
  const firsts = rows.filter((row) => !seen.has(kindOf(row)) && seen.add(kindOf(row)));
  return [...new Set([...firsts, ...rows])];
}

/** Whether the rows are of more than one process. @param {readonly {pid: number}[]} rows */
export function spansProcesses(rows) {
  return rows.some(({ pid }) => pid !== rows[0].pid);
}
