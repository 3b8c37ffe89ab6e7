// The program's name, what the profiler is doing, and the commands.

import { formatAge, printable } from "../../base/formatting.js";
import { asksForNative } from "../../state/store.js";
import { byId, setText, setTitledText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */

/** @param {State} state @returns {[tone: string, text: string]} */
function activity({ connection, status, now, source }) {
  if (!source.isLive) return ["info", "Saved profile"];
  if (connection.kind === "connecting") return ["idle", "Connecting"];
  if (connection.kind === "locked") return ["bad", "Locked"];
  if (connection.kind === "refused") return ["bad", "Refused"];
  if (connection.kind !== "open" || !status) return ["bad", "Disconnected"];
  if (!status.sampling) return ["idle", "Stopped"];
  if (status.stops_at === null) return ["good", "Sampling"];
  return ["good", `Sampling, ${formatAge(status.stops_at - now)} left`];
}

/** @param {Store} store @param {Actions} actions */
export function mountHeader(store, actions) {
  const pill = byId("activity");
  const sampling = byId("sampling", HTMLButtonElement);
  const native = byId("native", HTMLButtonElement);
  const reset = byId("reset", HTMLButtonElement);

  // The second click of a double click would undo the first.
  sampling.onclick = ({ detail }) => detail < 2 && actions.toggleSampling();
  native.onclick = ({ detail }) => detail < 2 && actions.toggleNative();
  byId("reset-confirm").onclick = actions.reset;

  store.subscribe((state) => {
    const { status, connection, source, server } = state;
    const [tone, text] = activity(state);
    pill.dataset.tone = tone;
    document.body.classList.toggle("disconnected", tone === "bad");
    setText(pill, text);
    setText(byId("progress"), state.pending.map((what) => `Waiting to ${what}…`).join(" "));

    for (const button of [sampling, native, reset]) {
      button.hidden = !source.isLive;
      button.disabled = connection.kind !== "open" || (button === native && !status?.sampling);
    }
    byId("export", HTMLButtonElement).disabled = !state.recording;
    byId("close-file").hidden = source.isLive || !server;
    sampling.className = status?.sampling ? "icon-stop" : "icon-start primary";
    setText(sampling, status?.sampling ? "Stop" : "Start");
    native.ariaChecked = String(asksForNative(status));
    native.title = native.disabled
      ? "Native frames can be switched while sampling"
      : "Add C, C++ and Rust frames to the samples from now on, for every viewer (Shift+N)";

    const { service, command = "", host, tags, liveflame_version: version } = { ...status };
    const name = printable(service || command);
    const pairs = Object.entries(tags ?? {}).map((pair) => pair.join("="));
    const facts = status
      ? [source.name, host, `pid ${status.pid}`, ...pairs, `Python ${status.python}`]
      : [];
    setText(byId("command"), name);
    byId("command").title = printable(command);
    setTitledText(byId("process"), printable(facts.filter(Boolean).join(" · ")));
    setText(byId("version"), printable(version ?? ""));
    const title = name ? `${name} · liveflame` : "liveflame";
    if (document.title !== title) document.title = title;
  });
}
