// Opening a saved profile, and going from one source to another.

import { printable } from "../base/formatting.js";
import { openFile } from "../client/opened-files.js";
import { FileError } from "../client/saved-file-parser.js";
import { DEFAULT_QUERY, fitQuery } from "../model/query.js";
import { NO_DETAILS, NO_SOURCE_DATA, pinnedQuery } from "../state/store.js";

/** @import { Query } from "../model/query.js" */
/** @import { DataSource } from "../state/data-source.js" */
/** @import { Store } from "../state/store.js" */

/** @param {string} name @param {unknown} error */
export function refusalOf(name, error) {
  return printable(
    `${name} ${error instanceof FileError ? error.message : `could not be read: ${error}`}.`,
  );
}

/** @param {Store} store */
export function fileActions(store) {
  /** @param {DataSource} source @param {Query} [query] */
  function show(source, query = DEFAULT_QUERY) {
    const { mode, nest } = store.state.query;
    const isNew = source !== store.state.source;
    const fresh = { ...NO_DETAILS, zoom: [], lineFilter: null, frozenAt: null, error: null };
    store.update({
      ...(isNew && NO_SOURCE_DATA),
      ...fresh,
      source,
      query: fitQuery({ ...query, mode, nest }, source.modes),
    });
  }

  /** A file that is refused changes nothing. @param {File} file */
  async function load(file) {
    try {
      return await openFile(file);
    } catch (error) {
      store.update({ error: refusalOf(file.name, error) });
      return null;
    }
  }

  /** @param {DataSource} source */
  function compareWith(source) {
    // Its pids and threads are of another run, but its labels mean the same.
    const query = { ...DEFAULT_QUERY, label: store.state.query.label };
    store.update({ baseline: { source, query }, before: null, error: null });
  }

  return {
    /** Of two, the one that was recorded first is the baseline. @param {File[]} files */
    async openFiles(...files) {
      const sources = await Promise.all(files.slice(0, 2).map(load));
      if (sources.includes(null)) return;
      const [later, earlier] = sources.sort((a, b) => (b?.saved?.to ?? 0) - (a?.saved?.to ?? 0));
      if (later) show(later);
      if (earlier) compareWith(earlier);
    },

    /** @param {File} file */
    async compareWithFile(file) {
      const source = await load(file);
      if (source) compareWith(source);
    },

    closeFile() {
      const { server } = store.state;
      if (server) show(server);
    },

    swapSides() {
      const pinned = pinnedQuery(store.state);
      const { baseline, source } = store.state;
      if (!baseline) return;
      show(baseline.source, baseline.query);
      store.update({ baseline: { source, query: pinned }, before: null });
    },
  };
}
