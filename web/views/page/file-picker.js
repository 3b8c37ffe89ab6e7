// The ways in for a saved profile: the file chooser, and a drop anywhere on the page.

import { byId } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */

/** @param {string} buttonId @param {string} inputId @param {(file: File) => void} take */
function chooser(buttonId, inputId, take) {
  const input = byId(inputId, HTMLInputElement);
  byId(buttonId).onclick = () => input.click();
  input.onchange = () => {
    const file = input.files?.[0];
    if (file) take(file);
    input.value = ""; // so that the same file can be chosen again
  };
}

/** @param {Actions} actions */
export function mountFiles(actions) {
  chooser("open", "open-file", actions.openFiles);
  chooser("compare-file", "baseline-file", actions.compareWithFile);
  byId("close-file").onclick = actions.closeFile;

  const veil = byId("drop");
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    veil.hidden = false;
  });
  veil.ondragleave = () => (veil.hidden = true);
  addEventListener("drop", (event) => {
    const files = event.dataTransfer?.files ?? [];
    veil.hidden = true;
    if (files.length === 0) return;
    event.preventDefault();
    actions.openFiles(...files);
  });
}
