// The views' way into the document. Nothing here parses markup: a string is always text.

const SVG = "http://www.w3.org/2000/svg";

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
 * Shows a value in a list of choices. One that the list lacks gets an entry for as long as it lasts.
 * @param {HTMLSelectElement} select @param {string} value @param {string} label of such an entry
 */
export function setChoice(select, value, label) {
  let extra = /** @type {HTMLOptionElement | null} */ (select.querySelector("[hidden]"));
  if (![...select.options].some((option) => option !== extra && option.value === value)) {
    extra ??= select.appendChild(Object.assign(new Option(), { hidden: true }));
    extra.value = value;
    setText(extra, label);
  } else {
    extra?.remove();
  }
  // Setting it again would move the highlight in an open list.
  if (select.value !== value) select.value = value;
}

/**
 * Returns the way to set what a click does. A live row may show another item by the time the
 * button is up, so what counts is the action that it had when the button went down.
 * @param {HTMLElement} element @returns {(action: (event: MouseEvent) => unknown) => void}
 */
export function makePressable(element) {
  /** @type {((event: MouseEvent) => unknown) | undefined} */
  let current;
  /** @type {typeof current} */
  let pressed;
  element.onpointerdown = () => (pressed = current);
  element.onpointerleave = () => (pressed = undefined);
  element.onclick = (event) => {
    (pressed ?? current)?.(event);
    pressed = undefined;
  };
  return (action) => (current = action);
}

/**
 * Gives each item a row. Rows are used again, and so keep the focus.
 * @template {{element: HTMLElement}} Row @template T
 * @param {HTMLElement} list @param {Row[]} rows those that it has; changed in place
 * @param {readonly T[]} items @param {() => Row} makeRow
 * @param {(row: Row, item: T, index: number) => void} show
 */
export function showItems(list, rows, items, makeRow, show) {
  for (const row of rows.splice(items.length)) row.element.remove();
  items.forEach((item, index) => {
    if (!rows[index]) list.append((rows[index] = makeRow()).element);
    show(rows[index], item, index);
  });
}

/**
 * A picture of some paths that stretches to its box.
 * @param {number} width @param {number} height in its own units @param {readonly string[]} classes one a path
 */
export function makePlot(width, height, classes) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  const paths = classes.map((name) => {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.classList.add(name);
    return path;
  });
  const draw = (/** @type {string[]} */ ...outlines) =>
    paths.forEach((path, index) => path.setAttribute("d", outlines[index]));
  return { svg, paths, draw };
}

/**
 * Returns the way to set the checked button, and those that can be chosen.
 * @param {string} id @param {(value: string) => void} onChoice
 */
export function radioGroup(id, onChoice) {
  const inputs = [...byId(id).querySelectorAll("input")];
  for (const input of inputs) input.onchange = () => onChoice(input.value);
  /** @param {string} value @param {readonly string[]} [enabled] */
  return (value, enabled) => {
    for (const input of inputs) {
      input.checked = input.value === value;
      input.disabled = enabled?.includes(input.value) === false;
    }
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
