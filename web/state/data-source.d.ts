// Where the page's data comes from: the running service, or a saved file.

import type {
  Mode,
  SavedProfile,
  StreamMessage,
  WireMemory,
  WireOperations,
  WireProcess,
  WireTasks,
  WireTimeline,
} from "../model/api-types.js";
import type { Query, TimeRange } from "../model/query.js";
import type { Connection, Recording, SourceText } from "./store.js";
import type { TaskPageQuery } from "./task-rows.js";

export interface DataSource {
  /** Differs between any two sources. */
  readonly id: number;
  /** A file's name; empty for the service. */
  readonly name: string;
  /** Names a file in the page's address; empty for the service, and for a page's own profile. */
  readonly key: string;
  /** What a file holds. */
  readonly saved?: SavedProfile;
  /** Only the service changes, takes commands, and has lanes, windows and single calls. */
  readonly isLive: boolean;
  /** The service's are empty until its first message. */
  modes: readonly Mode[];
  /** A profile of one mode is saved without them. */
  readonly hasFindings: boolean;
  /** Sends a snapshot, and then any deltas. Returns the way to stop. */
  watch(
    query: Query,
    onMessage: (message: StreamMessage) => void,
    onFailure: (connection: Connection) => void,
  ): () => void;
  profile(query: Query): Promise<Recording>;
  timeline(span: number | TimeRange, pid: number | null): Promise<WireTimeline | null>;
  operations(query: Pick<Query, "last" | "range" | "pid">): Promise<WireOperations>;
  processes(): Promise<WireProcess[]>;
  memory(pid: number | null): Promise<WireMemory[]>;
  tasks(query: TaskPageQuery): Promise<WireTasks>;
  text(path: string): Promise<SourceText>;
}
