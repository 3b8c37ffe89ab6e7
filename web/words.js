// The API's terms in plain words. A term from a newer server is shown as it comes.

export const MODES = {
  cpu: "CPU time",
  wall: "wall time",
  gil: "GIL time",
  tasks: "task time",
};

export const KINDS = {
  own: "Your code",
  library: "Library",
  stdlib: "Standard library",
  native: "Native",
  marker: "Marker",
  root: "",
};

export const MARKERS = new Map([
  ["[gc]", "Time in Python's garbage collector, set off by the frame above."],
  ["[truncated]", "Stands for the middle of a stack over 1,000 frames deep. Both ends are kept."],
  [
    "[unsampled]",
    "Time that the kernel charged but no Python stack explains: native threads, very short " +
      "threads, or work that runs in step with the kernel's tick.",
  ],
  ["[overflow]", "Time whose stack the profiler had no room for. A reset makes room."],
  ["[libraries]", "Stacks that have none of your code. Switch off My code to see them."],
  ["[liveflame]", "Time that the profiler itself used."],
]);

const STATES = new Map([
  ["running", "running"],
  ["gil_wait", "GIL wait"],
  ["lock_wait", "lock wait"],
  ["io_wait", "I/O wait"],
  ["holds_gil", "holding the GIL"],
]);

/** @param {string} state */
export function stateLabel(state) {
  return STATES.get(state) ?? state;
}

/** `gil_held` is "GIL held". @param {string} kind */
export function findingLabel(kind) {
  const words = kind.replaceAll("_", " ").replace(/\bgil\b/, "GIL");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** What a deadlocked thread waits for: the words around a name, then how that is known. */
export const BONDS = new Map([
  ["owned_lock", ["a lock that ", " holds", "The lock records its owner."]],
  ["entered_lock", ["a lock that ", " holds", "That thread is inside a with block on the lock."]],
  [
    "unowned_lock",
    ["a lock that ", " may hold", "Not certain: that thread only refers to the lock."],
  ],
  ["join", ["", " to end", "It joins that thread, with no timeout."]],
  ["gil", ["the GIL, which ", " holds", "No Python code runs until that thread lets it go."]],
]);

/** By reason: a title, then what happened and where the time went. */
export const LOSSES = new Map([
  [
    "missed_ticks",
    [
      "The sampler ran late",
      "The machine is probably saturated. The time is on the stacks that were seen.",
    ],
  ],
  [
    "unreadable",
    ["A stack could not be read", "It changed while it was read. The time is under [unsampled]."],
  ],
  [
    "overdue",
    ["No sample caught a thread", "It used CPU between samples. The time is under [unsampled]."],
  ],
  [
    "no_timer",
    [
      "A thread got no timer",
      "The kernel refused one, so the thread is read from outside, which is less exact.",
    ],
  ],
  [
    "buffer_full",
    [
      "Samples came too fast to store",
      "Try a lower rate. The time is under [unsampled] or [overflow].",
    ],
  ],
  [
    "truncated",
    ["A stack was over 1,000 frames deep", "Both ends are kept, with [truncated] between them."],
  ],
  [
    "unwind_failed",
    [
      "Native frames could not be followed",
      "They were lost before the root, as in code with no unwind tables. The time is on the " +
        "Python frames, with the native ones that were found.",
    ],
  ],
  [
    "label_limit",
    [
      "There were too many different labels",
      "The time is on its stacks, with [other] for the value. Use fewer values.",
    ],
  ],
  [
    "memory_limit",
    [
      "There was no room for a new stack",
      "The profiler is at its memory limit. The time is under [overflow].",
    ],
  ],
]);
