// The export menu: each format as a download, and as a command.

import { linkTo } from "../../client/browser-history.js";
import { curlOf } from "../../client/export-download.js";
import { viewOf } from "../../state/displayed-profile.js";
import { byId, make, makeRows, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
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

/** @param {Store} store @param {Actions} actions */
export function mountExports(store, actions) {
  const menu = byId("exports");
  const address = byId("view-link");
  address.after(copyButton(address));
  const showFormats = makeRows(byId("export-list"), () => {
    const [title, description, command] = [
      make("strong", ""),
      make("span", "muted"),
      make("code", ""),
    ];
    const button = make("button", "choice", title, description);
    button.popoverTargetElement = menu;
    return {
      title,
      description,
      command,
      button,
      element: make("li", "", button, command, copyButton(command)),
    };
  });
  byId("save-page").onclick = actions.savePage;
  menu.ontoggle = store.redraw;

  store.subscribe((state) => {
    if (!menu.matches(":popover-open")) return;
    const hasService = state.source.isLive && state.connection.kind === "open";
    byId("export-link").hidden = !hasService;
    byId("export-page").hidden = hasService;
    setText(address, linkTo(state));
    const { hidden, startUp } = viewOf(state)?.profile ?? {};
    byId("export-note").hidden = !state.lineFilter && !hidden && !(startUp && state.hidesStartUp);
    showFormats(
      hasService ? state.formats : [],
      ({ title, description, command, button }, format) => {
        setText(title, format.title);
        setText(description, format.description);
        setText(command, curlOf(format, state));
        button.onclick = () => actions.exportAs(format);
      },
    );
  });
}
