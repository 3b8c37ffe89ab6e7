// The program's name, what the profiler is doing, and the commands.

import { downloadUrl } from "../client/api.js";
import { formatAge, printable } from "../format.js";
import { asksForNative } from "../state/store.js";
import { byId, setText } from "./dom.js";

/** @import { Actions } from "../actions.js" */
/** @import { State, Store } from "../state/store.js" */

/** @param {State} state @returns {[tone: string, text: string]} */
function activity({ link, status, now }) {
  if (link.kind === "connecting") return ["idle", "Connecting"];
  if (link.kind === "locked") return ["bad", "Locked"];
  if (link.kind === "refused") return ["bad", "Refused"];
  if (link.kind !== "open" || !status) return ["bad", "Disconnected"];
  if (!status.sampling) return ["idle", "Stopped"];
  if (status.stops_at === null) return ["good", "Sampling"];
  return ["good", `Sampling, ${formatAge(status.stops_at - now)} left`];
}

/** @param {Store} store @param {Actions} actions */
export function mountHeader(store, actions) {
  const pill = byId("activity");
  const sampling = byId("sampling", HTMLButtonElement);
  const freeze = byId("freeze", HTMLButtonElement);
  const native = byId("native", HTMLButtonElement);
  const needLink = ["reset", "download"].map((id) => byId(id, HTMLButtonElement));
  const links = {
    json: byId("download-json", HTMLAnchorElement),
    folded: byId("download-folded", HTMLAnchorElement),
  };

  sampling.onclick = actions.toggleSampling;
  native.onclick = actions.toggleNative;
  freeze.onclick = actions.toggleFreeze;
  byId("reset-confirm").onclick = actions.reset;
  links.json.onclick = links.folded.onclick = () => byId("downloads").hidePopover();

  store.subscribe((state) => {
    const { status, link, profile, frozenAt, query } = state;
    const [tone, text] = activity(state);
    pill.dataset.tone = tone;
    setText(pill, text);

    for (const button of [sampling, ...needLink]) button.disabled = link.kind !== "open";
    sampling.className = status?.sampling ? "icon-stop" : "icon-start primary";
    setText(sampling, status?.sampling ? "Stop" : "Start");
    native.disabled = link.kind !== "open" || !status?.sampling;
    native.ariaChecked = String(asksForNative(status));
    native.title = native.disabled
      ? "Native frames can be switched while sampling"
      : "Add C, C++ and Rust frames to the samples from now on, for every viewer (Shift+N)";
    freeze.disabled = !profile;
    freeze.ariaPressed = String(frozenAt !== null);

    if (!status) return;
    const command = printable(status.command);
    setText(byId("command"), command);
    setText(byId("process"), `pid ${status.pid} · Python ${status.python}`);
    const title = `${command} · liveflame`;
    if (document.title !== title) document.title = title;

    links.json.href = downloadUrl("json", state);
    links.json.download = `liveflame-${status.pid}.json`;
    links.folded.href = downloadUrl("folded", state);
    links.folded.download = `liveflame-${status.pid}-${query.mode}.folded`;
  });
}
