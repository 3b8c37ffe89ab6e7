// The sheet of exports: each format as a download, and as a command.

import { linkTo } from "../../client/browser-history.js";
import { FORMATS, curlOf, download } from "../../client/export-download.js";
import { reasonOf } from "../../client/http-requests.js";
import { byId, make, setText } from "../../widgets/dom-helpers.js";

/** @import { Store } from "../../state/store.js" */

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
  const anchor = byId("view-link");
  anchor.after(copyButton(anchor));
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
    setText(anchor, linkTo(state));
    for (const { format, command } of rows) setText(command, curlOf(format, state));
  });
}
