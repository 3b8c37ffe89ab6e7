// What the server sends, as docs/api.md describes it.

export type Mode = "cpu" | "wall" | "gil" | "tasks";

export interface Status {
  sampling: boolean;
  hz: number;
  achieved_hz: number;
  stops_at: number | null;
  native: boolean;
  native_note: string | null;
  capture: string;
  capture_note: string | null;
  tasks_note: string | null;
  pid: number;
  python: string;
  command: string;
  samples: number;
  lost: Record<string, number>;
  cpu_share: number;
  memory_bytes: number;
  memory_limit_bytes: number;
}

export interface WireFrame {
  function: string;
  file: string;
  line: number;
  first_line: number;
  native?: boolean;
  module?: string;
  own?: boolean;
}

export interface WireThread<Stack = number> {
  pid: number;
  id: number;
  name: string;
  state: string;
  holds_gil: boolean;
  since: number;
  stack: Stack;
}

export type WireListFrame = Omit<WireFrame, "first_line">;

export interface WireDump {
  threads: WireThread<WireListFrame[]>[];
}

export interface WireGroup<Stack> {
  id: number;
  pid: number;
  kind: string;
  count: number;
  running: number;
  ready: number;
  suspended: number;
  since: number;
  stack: Stack;
}

export interface WireTask {
  pid: number;
  id: number;
  name: string;
  kind: string;
  state: string;
  since: number;
  thread: number;
  group: number;
  awaited_by: number[];
  awaits: number;
  stack: WireListFrame[];
}

export interface WireTasks {
  total: number;
  omitted: number;
  next_offset: number | null;
  groups: WireGroup<WireListFrame[]>[];
  tasks: WireTask[];
}

export type Series =
  "running" | "gil_wait" | "lock_wait" | "io_wait" | "sleeping" | "waiting" | "holds_gil";

export interface WireLane {
  pid: number;
  id: number;
  name: string;
  exited: boolean;
  totals: Record<Series, number>;
  columns: Partial<Record<Series, number[]>>;
}

export interface WireLanes {
  from: number;
  to: number;
  edges: number[];
  lanes: WireLane[];
  omitted: number;
  totals: Record<Series, number>;
}

export interface WireMember<Stack = number> {
  thread: number;
  name: string;
  waits_for: string;
  stack: Stack;
}

export interface WireFinding<Stack = number> {
  id: number;
  kind: string;
  pid: number;
  thread: number;
  start: number;
  seconds: number;
  ongoing: boolean;
  summary: string;
  stack: Stack;
  operation?: string;
  operation_id?: number;
  certain?: boolean;
  cycle?: WireMember<Stack>[];
}

export interface StreamMessage {
  type: string;
  seq: number;
  from: number;
  to: number;
  frames: (WireFrame & { id: number })[];
  stacks: [id: number, parent: number, frame: number][];
  weights: [stack: number, change: number][];
  threads: WireThread[];
  exited: { pid: number; id: number }[];
  tasks: {
    total: number;
    omitted: number;
    gone: { pid: number; id: number }[];
    groups: WireGroup<number>[];
  };
  findings: { first: number; dropped: number; rows: WireFinding[] };
  status: Status;
}

export interface WireSample extends Partial<Record<Mode | "nested_tasks", number>> {
  stack: number;
  thread: number;
  state?: string | null;
  labels?: number;
}

export interface WireProfile {
  hz: number;
  from: number;
  to: number;
  frames: WireFrame[];
  stacks: [parent: number, frame: number][];
  samples: WireSample[];
}

export interface WireProcess {
  pid: number;
  parent: number;
  command: string;
  alive: boolean;
  owner: boolean;
  silent: boolean;
  started: number;
  ended: number | null;
  cpu: number;
}

export interface WireCall {
  id: number;
  pid: number;
  start: number;
  seconds: number;
  ongoing: boolean;
}

export interface WireOperation {
  name: string;
  count: number;
  p50: number;
  p99: number;
  cpu: number;
  slowest: WireCall[];
}

export interface WireOperations {
  from: number;
  to: number;
  operations: WireOperation[];
}

export type Track =
  "cpu" | "throttled" | "gil_wait" | "gc" | "loop_blocked" | "rss" | "threads" | "tasks";

export interface WireTimeline {
  from: number;
  to: number;
  edges: number[];
  series: Partial<Record<Track, (number | null)[]>>;
}

/** A profile of one mode has none of the optional parts. */
export interface SavedProfile extends WireProfile {
  modes: string[];
  capture?: string;
  pid: number;
  python: string;
  command: string;
  lost: Record<string, number>;
  threads: { pid: number; id: number; name: string }[];
  labels?: Record<string, string>[];
  processes?: WireProcess[];
  operations?: WireOperation[];
  findings?: WireFinding<WireListFrame[]>[];
  timeline?: WireTimeline;
  current?: {
    threads: WireThread<WireListFrame[]>[];
    tasks: { total: number; omitted?: number; groups: WireGroup<WireListFrame[]>[] };
  };
}
