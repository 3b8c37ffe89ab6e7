// What the server sends, as docs/api.md describes it.

export interface Mode {
  name: string;
  title: string;
  /** What it weighs, such as "CPU time". */
  noun: string;
  description?: string;
  unit: string;
  /** With "sum", a longer window weighs more. */
  aggregation: string;
  /** Weights of tasks have no thread state, and can be nested. */
  source: string;
  has_waits?: boolean;
  /** It only completes another mode, in a file. */
  auxiliary?: boolean;
  sample_weight: number;
  /** The page adds these to a mode of time, in its unit. */
  timers?: { period: number; tick: number };
}

export interface ExportFormat {
  name: string;
  title: string;
  description: string;
  extension: string;
  all_modes: boolean;
}

export interface FindingKind {
  name: string;
  title: string;
  /** 0 unless it is a hang; higher for a graver one. */
  hang_rank: number;
  severity?: "error" | "warning";
  /** The mode that shows its evidence. */
  mode?: string;
}

/** Files of the first release have no table, but the other fields. */
export interface ModeFields {
  mode_table?: Mode[];
  modes?: string[];
  hz: number;
  tick_hz?: number;
  cpu_per_sample?: number;
}

/** Where a profile came from. Files of the first release do not say. */
export interface Origin {
  service?: string;
  host?: string;
  tags?: Record<string, string>;
  liveflame_version?: string;
}

export interface Status extends ModeFields, Origin {
  heap?: boolean;
  heap_note?: string | null;
  integration_notes?: string[];
  /** When this run began. It stays when another worker takes over the port. */
  started?: number;
  stopped_at?: number | null;
  sampling: boolean;
  achieved_hz: number;
  stops_at: number | null;
  native: boolean;
  native_note: string | null;
  capture: string;
  capture_note: string | null;
  tasks_note: string | null;
  layout_note?: string | null;
  /** These two are in a snapshot only. */
  format_table?: ExportFormat[];
  finding_table?: FindingKind[];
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
  /** Not in the stacks of lists. */
  first_line?: number;
  native?: boolean;
  context?: string;
  module?: string;
  own?: boolean;
}

export interface WireThread<Stack = number, Place = number> {
  pid: number;
  id: number;
  name: string;
  state: string;
  holds_gil: boolean;
  since: number;
  stack: Stack;
  blocked_by?: {
    pid: number;
    id: number;
    name: string;
    lock: string;
    taken_at: Place;
    stack: Stack;
  } | null;
}

export interface WireDump {
  threads: WireThread<WireFrame[], WireFrame | null>[];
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
  stack: WireFrame[];
}

export interface WireTasks {
  total: number;
  omitted: number;
  next_offset: number | null;
  groups: WireGroup<WireFrame[]>[];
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
  /** What it waits for, and where the next member took that. */
  lock?: string;
  taken_at?: string;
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
  /** Its size in a few words, where that is not its length. */
  figure?: string;
  /** Equal for the repeats of one fault. */
  group?: string;
  /** The earlier window that it was told from. */
  baseline?: { from: number; to: number };
  cycle?: WireMember<Stack>[];
}

export interface StreamMessage {
  type: string;
  seq: number;
  from: number;
  to: number;
  sampled?: number;
  /** No more data can come from before this. */
  settled?: number;
  frames: (WireFrame & { id: number })[];
  stacks: [id: number, parent: number, frame: number][];
  weights: [stack: number, change: number, operation?: string][];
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

/** It also has a weight under the name of each mode. */
export interface WireSample {
  stack: number;
  thread: number;
  state?: string | null;
  labels?: number;
}

export interface WireProfile extends ModeFields {
  from: number;
  to: number;
  /** The seconds of the window in which sampling was on. */
  sampled?: number;
  labels?: Record<string, string>[];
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
  rss?: number | null;
  /** It was killed, or crashed. */
  died?: boolean;
  out_of_memory?: boolean;
  /** In a file only. */
  memory?: Omit<WireMemory, "pid"> | null;
}

export interface WireMemory {
  pid: number;
  rss: number;
  peak_rss: number;
  limit: number | null;
  /** By all the processes that share the limit. */
  limit_used: number | null;
  kinds: { name: string; title: string; bytes: number }[];
}

export interface WireCall {
  id: number;
  pid: number;
  start: number;
  seconds: number;
  ongoing: boolean;
  trace_id?: string | null;
}

export interface WireQuery {
  text: string;
  count: number;
  seconds: number;
}

export interface WireOperation {
  name: string;
  count: number;
  p50: number;
  p99: number;
  cpu: number;
  slowest: WireCall[];
  queries?: WireQuery[];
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
export interface SavedProfile extends WireProfile, Origin {
  filters?: Record<string, unknown>;
  modes: string[];
  capture?: string;
  pid: number;
  python: string;
  command: string;
  lost: Record<string, number>;
  threads: { pid: number; id: number; name: string }[];
  processes?: WireProcess[];
  operations?: WireOperation[];
  finding_table?: FindingKind[];
  findings?: WireFinding<WireFrame[]>[];
  timeline?: WireTimeline;
  current?: {
    threads: WireThread<WireFrame[], WireFrame | null>[];
    tasks: { total: number; omitted?: number; groups: WireGroup<WireFrame[]>[] };
  };
}
