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
  blocked_after: number;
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

export type WirePlace = Omit<WireFrame, "first_line">;

export interface WireDump {
  threads: WireThread<WirePlace[]>[];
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
  stack: WirePlace[];
}

export interface WireTasks {
  total: number;
  omitted: number;
  next_offset: number | null;
  groups: WireGroup<WirePlace[]>[];
  tasks: WireTask[];
}

export type Series =
  | "running"
  | "gil_wait"
  | "lock_wait"
  | "io_wait"
  | "sleeping"
  | "waiting"
  | "holds_gil";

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

export interface WireMember {
  thread: number;
  name: string;
  waits_for: string;
  stack: number;
}

export interface WireFinding {
  id: number;
  kind: string;
  pid: number;
  thread: number;
  start: number;
  seconds: number;
  ongoing: boolean;
  summary: string;
  stack: number;
  certain?: boolean;
  cycle?: WireMember[];
}

export interface Message {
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

export interface WireProfile {
  from: number;
  to: number;
  frames: WireFrame[];
  stacks: [parent: number, frame: number][];
  samples: ({ stack: number } & Partial<Record<Mode, number>>)[];
}
