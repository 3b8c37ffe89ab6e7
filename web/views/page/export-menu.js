// The export menu: each format as a download, and as a command.

import { linkTo } from "../../client/browser-history.js";
import { curlOf } from "../../client/export-download.js";
import { displayedOf } from "../../state/displayed-profile.js";
import { byId, make, makeRows, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { State, Store } from "../../state/store.js" */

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

class FormatRow {
  title = make("strong", "");
  description = make("span", "muted");
  command = make("code", "");
  button = make("button", "choice", this.title, this.description);
  element = make("li", "", this.button, this.command, copyButton(this.command));
}

/** @param {Store} store @param {Actions} actions */
export function mountExports(store, actions) {
  const menu = byId("exports");
  const address = byId("view-link");
  address.after(copyButton(address));
  const showFormats = makeRows(byId("export-list"), () => new FormatRow());
  byId("save-page").onclick = actions.savePage;

  /** @param {State} state */
  function render(state) {
    const hasService = state.source.isLive && state.connection.kind === "open";
    byId("export-link").hidden = !hasService;
    byId("export-page").hidden = hasService;
    setText(address, linkTo(state));
    const { hidden, startUp } = displayedOf(state)?.profile ?? {};
    byId("export-note").hidden = !state.lineFilter && !hidden && !(startUp && state.hidesStartUp);
    showFormats(hasService ? state.formats : [], (row, format) => {
      setText(row.title, format.title);
      setText(row.description, format.description);
      setText(row.command, curlOf(format, state));
      row.button.popoverTargetElement = menu;
      row.button.onclick = () => actions.exportAs(format);
    });
  }

  // By the next frame it would be too late: the menu would open with the last view's link.
  menu.onbeforetoggle = ({ newState }) => {
    if (newState === "open") render(store.state);
  };
  store.subscribe((state) => {
    if (menu.matches(":popover-open")) render(state);
  });
}
