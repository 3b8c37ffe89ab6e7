// The views' way into the document. Nothing here parses markup: a string is always text.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id @param {new () => T} [type] @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {T} */ (element);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string} className @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves unchanged text alone, so that a selection survives and a screen reader stays quiet.
 * @param {HTMLElement} element @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Keeps the caret where it is. @param {HTMLInputElement} input @param {string} value */
export function setValue(input, value) {
  if (input.value !== value) input.value = value;
}

/**
 * Returns the way to set the checked button.
 * @param {string} id @param {(value: string) => void} onChoice
 */
export function radioGroup(id, onChoice) {
  const inputs = [...byId(id).querySelectorAll("input")];
  for (const input of inputs) input.onchange = () => onChoice(input.value);
  return (/** @type {string} */ value) => {
    for (const input of inputs) input.checked = input.value === value;
  };
}

/** @typedef {{title: string, text: string, action?: [label: string, run: () => void]}} Notice */

/**
 * Fills a container with a title, a sentence and a button, and returns the way to set them.
 * @param {HTMLElement} container @returns {(notice: Notice | null) => void}
 */
export function makeNotice(container) {
  const title = make("strong", "");
  const text = make("span", "");
  const button = make("button", "");
  container.append(title, text, button);
  return (notice) => {
    container.hidden = !notice;
    setText(title, notice?.title ?? "");
    setText(text, notice?.text ?? "");
    setText(button, notice?.action?.[0] ?? "");
    button.hidden = !notice?.action;
    button.onclick = () => notice?.action?.[1]();
  };
}
