// Where the page's data comes from: the running service, or a saved file.

import type { PageQuery } from "../state/outline.js";
import type { Query, Range } from "../state/query.js";
import type { Link, Recording, Text } from "../state/store.js";
import type {
  Message,
  Mode,
  WireOperations,
  WireProcess,
  WireTasks,
  WireTimeline,
} from "./wire.js";

export interface Source {
  /** Differs between any two sources. */
  readonly id: number;
  /** A file's name; empty for the service. */
  readonly name: string;
  /** Only the service changes, takes commands, and has lanes, windows and single calls. */
  readonly isLive: boolean;
  readonly modes: readonly Mode[];
  /** Sends a snapshot, and then any deltas. Returns the way to stop. */
  watch(
    query: Query,
    onMessage: (message: Message) => void,
    onTrouble: (link: Link) => void,
  ): () => void;
  profile(query: Query): Promise<Recording>;
  timeline(span: number | Range, pid: number | null): Promise<WireTimeline | null>;
  operations(query: Pick<Query, "last" | "range" | "pid">): Promise<WireOperations>;
  processes(): Promise<WireProcess[]>;
  tasks(query: PageQuery): Promise<WireTasks>;
  text(path: string): Promise<Text>;
}
