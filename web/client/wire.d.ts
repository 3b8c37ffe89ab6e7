// What the server sends, as docs/api.md describes it.

export type Mode = "cpu" | "wall" | "gil";

export interface Status {
  sampling: boolean;
  hz: number;
  achieved_hz: number;
  stops_at: number | null;
  capture: string;
  capture_note: string | null;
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
}

export interface WireThread {
  pid: number;
  id: number;
  name: string;
  state: string;
  holds_gil: boolean;
  since: number;
  stack: number;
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
  status: Status;
}

export interface WireProfile {
  from: number;
  to: number;
  frames: WireFrame[];
  stacks: [parent: number, frame: number][];
  samples: ({ stack: number } & Partial<Record<Mode, number>>)[];
}
