// The sheet of exports: each format as a download, and as a command.

import { reasonOf } from "../client/api.js";
import { FORMATS, curlOf, download } from "../client/exports.js";
import { linkTo } from "../client/history.js";
import { byId, make, setText } from "./dom.js";

/** @import { Store } from "../state/store.js" */

const COPIED_MS = 1500;

/**
 * Over plain HTTP a browser has no clipboard, so the text is selected instead.
 * @param {HTMLElement} text
 */
function copyButton(text) {
  const button = make("button", "copy", "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text.textContent ?? "");
      setText(button, "Copied");
    } catch {
      getSelection()?.selectAllChildren(text);
      setText(button, "Selected");
    }
    setTimeout(() => setText(button, "Copy"), COPIED_MS);
  };
  return button;
}

/** @param {Store} store */
export function mountExports(store) {
  const sheet = byId("exports");
  const link = byId("view-link");
  link.after(copyButton(link));
  const rows = FORMATS.map((format) => {
    const command = make("code", "");
    const button = make(
      "button",
      "choice",
      make("strong", "", format.title),
      make("span", "muted", format.text),
    );
    button.onclick = () => {
      sheet.hidePopover();
      download(format, store.state).catch((error) =>
        store.update({ error: `Could not export: ${reasonOf(error)}` }),
      );
    };
    byId("export-list").append(make("li", "", button, command, copyButton(command)));
    return { format, command };
  });
  sheet.ontoggle = () => store.update({});

  store.subscribe((state) => {
    if (!sheet.matches(":popover-open")) return;
    setText(link, linkTo(state));
    for (const { format, command } of rows) setText(command, curlOf(format, state));
  });
}
