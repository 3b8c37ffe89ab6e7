// Opening a saved profile, and going from one source to another.

import { FileError, readFile } from "../client/reader.js";
import { savedSource } from "../client/saved.js";
import { printable } from "../format.js";
import { FIRST_QUERY } from "../state/query.js";
import { NO_FACTS } from "../state/store.js";

/** @import { Source } from "../client/source.js" */
/** @import { Query } from "../state/query.js" */
/** @import { Store } from "../state/store.js" */

/** @param {string} name @param {unknown} error */
export function refusalOf(name, error) {
  return printable(
    `${name} ${error instanceof FileError ? error.message : `could not be read: ${error}`}.`,
  );
}

/** @param {Store} store */
export function fileActions(store) {
  /** @param {Source} source @param {Query} [query] */
  function show(source, query = FIRST_QUERY) {
    const { mode: wanted, nest } = store.state.query;
    const mode = source.modes.includes(wanted) ? wanted : source.modes[0];
    const isNew = source !== store.state.source;
    const fresh = { zoom: [], spot: null, through: null, frozenAt: null, error: null };
    store.update({ ...(isNew && NO_FACTS), ...fresh, source, query: { ...query, mode, nest } });
  }

  /** A file that is refused changes nothing. @param {File} file */
  async function load(file) {
    try {
      return savedSource(await readFile(file), printable(file.name));
    } catch (error) {
      store.update({ error: refusalOf(file.name, error) });
      return null;
    }
  }

  return {
    /** Returns whether it did. @param {File} file */
    async openFile(file) {
      const source = await load(file);
      if (source) show(source);
      return source !== null;
    },

    /** @param {File} file */
    async compareWithFile(file) {
      const source = await load(file);
      if (!source) return;
      // Its pids and threads are of another run, but its labels mean the same.
      const query = { ...FIRST_QUERY, label: store.state.query.label };
      store.update({ baseline: { source, query }, before: null, error: null });
    },

    closeFile() {
      const { server } = store.state;
      if (server) show(server);
    },

    /** @param {Query} pinned what is on view, with its window fixed */
    swapWith(pinned) {
      const { baseline, source } = store.state;
      if (!baseline) return;
      show(baseline.source, baseline.query);
      store.update({ baseline: { source, query: pinned }, before: null });
    },
  };
}
