// Keeps one stream open. Its listener sees a snapshot, then deltas with no gap, then perhaps
// another snapshot; whatever else happens ends in a new socket.

import { streamProtocols } from "./access-token.js";
import { ApiError, getStatus } from "./http-requests.js";

/** @import { StreamMessage } from "../model/api-types.js" */
/** @import { Connection } from "../state/store.js" */

const SILENCE_MS = 4000; // the server sends at least once a second
const LONGEST_SNAPSHOT_WAIT_MS = 64000;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 3000;

/**
 * A browser hides why a WebSocket failed, so ask over HTTP.
 * @returns {Promise<Connection>}
 */
async function diagnose() {
  try {
    await getStatus();
    return { kind: "blocked" };
  } catch (error) {
    if (error instanceof ApiError && [401, 403].includes(error.status)) {
      return { kind: error.status === 401 ? "locked" : "refused", reason: error.message };
    }
    const silent = error instanceof DOMException && error.name === "TimeoutError";
    return { kind: silent ? "silent" : "lost" };
  }
}

/**
 * @param {string} url
 * @param {(message: StreamMessage) => void} onMessage
 * @param {(connection: Connection) => void} onFailure
 * @returns {() => void} closes the stream for good
 */
export function openStream(url, onMessage, onFailure) {
  /** @type {WebSocket | null} */
  let socket = null;
  let timer = 0;
  let failures = 0;
  let wasBlocked = false;
  let closed = false;

  /** @param {() => void} action @param {number} delay */
  function schedule(action, delay) {
    clearTimeout(timer);
    timer = setTimeout(action, delay);
  }

  function closeSocket() {
    clearTimeout(timer);
    if (!socket) return;
    socket.onmessage = socket.onclose = null;
    socket.close();
    socket = null;
  }

  async function fail() {
    closeSocket();
    const connection = await diagnose();
    if (closed) return;
    // A server that answers has most likely just come back, or dropped one socket: try again
    // at once, and complain only if that keeps happening.
    const isBlocked = connection.kind === "blocked";
    if (isBlocked && !wasBlocked) failures = 0;
    wasBlocked = isBlocked;
    if (!isBlocked || failures > 1) onFailure(connection);
    if (connection.kind === "locked") return; // only another token can help
    schedule(connect, Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS));
  }

  function connect() {
    let expected = NaN;
    socket = new WebSocket(url, streamProtocols());
    socket.onclose = fail;
    socket.onmessage = (event) => {
      schedule(fail, SILENCE_MS);
      try {
        const message = /** @type {StreamMessage} */ (JSON.parse(event.data));
        if (message.type !== "snapshot" && message.seq !== expected) return fail();
        expected = message.seq + 1;
        if (message.type === "delta") failures = 0;
        return onMessage(message);
      } catch (error) {
        reportError(error); // the message may be half applied
        return fail();
      }
    };
    // A large snapshot on a slow link must get through in the end.
    schedule(fail, Math.min(2 * SILENCE_MS * 2 ** failures, LONGEST_SNAPSHOT_WAIT_MS));
  }

  connect();
  return () => {
    closed = true;
    closeSocket();
  };
}
