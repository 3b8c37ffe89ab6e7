// What the page keeps when another run of the service answers. The new run has none of the old
// history, so a fixed window and a baseline become files.

import { DEFAULT_QUERY, NO_FILTERS } from "../model/query.js";
import { NO_DETAILS, NO_SOURCE_DATA } from "../state/store.js";
import { fileNameOf } from "./export-download.js";
import { keepAsFile } from "./opened-files.js";
import { pageProfileOf } from "./page-profile.js";

/** @import { WireOperations } from "../model/api-types.js" */
/** @import { Recording, State } from "../state/store.js" */

/** @param {State} state @param {Recording} recording @param {WireOperations | null} operations */
function keep(state, recording, operations) {
  const { mode, nest, label } = recording.query;
  const name = fileNameOf({ ...state, recording }, ".json");
  const source = keepAsFile(pageProfileOf(state, recording, operations), name);
  // Of the filters, the file's samples can answer only that by operation.
  const operation = label?.startsWith("operation:") ? label : null;
  return { source, query: { ...DEFAULT_QUERY, mode, nest, label: operation } };
}

/** @param {State} state as the old run left it @param {number} restartedAt @returns {Partial<State>} */
export function afterRestart(state, restartedAt) {
  const { query, recording, operations, baseline, before } = state;
  const kept = baseline?.source.isLive && {
    baseline: before && keep(state, before.recording, before.operations),
    before: null,
  };
  const options =
    recording && (query.range || query.call)
      ? keep(state, recording, operations)
      : {
          ...NO_DETAILS,
          query: { ...query, ...NO_FILTERS, label: query.label, state: query.state },
        };
  return { ...NO_SOURCE_DATA, ...kept, ...options, restartedAt };
}
