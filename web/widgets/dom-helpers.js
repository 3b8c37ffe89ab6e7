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
 * @param {Node} element @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** For text that may be cut short: the title has all of it. @param {HTMLElement} element @param {string} text */
export function setTitledText(element, text) {
  setText(element, text);
  element.title = text;
}

const KEPT_TAIL = 14;

/** Where it does not fit, the text loses its middle: long routes differ at their end. @param {HTMLElement} element @param {string} text */
export function setLongText(element, text, tail = KEPT_TAIL) {
  if (element.textContent === text) return;
  const glyphs = [...text];
  const cut = glyphs.length - (glyphs.length > 2 * tail ? tail : 0);
  element.classList.add("long-text");
  element.title = element.ariaLabel = text;
  element.replaceChildren(
    make("span", "", glyphs.slice(0, cut).join("")),
    make("span", "", glyphs.slice(cut).join("")),
  );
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

/** The action that the element under the pointer had when the button went down. @type {((event: MouseEvent) => unknown) | undefined} */
let pressedAction;

/**
 * Sets what a click does. A live row may show another item by the time the button is up.
 * @param {HTMLElement} element @param {(event: MouseEvent) => unknown} action
 */
export function onPress(element, action) {
  element.onpointerdown = () => (pressedAction = action);
  element.onclick = (event) => {
    const chosen = (event.detail > 0 && pressedAction) || action; // a key has no press
    pressedAction = undefined;
    chosen(event);
  };
}

/**
 * Returns the way to give each item a row of a list. Rows are used again, and so keep the focus.
 * @template {{element: HTMLElement}} Row @param {HTMLElement} list @param {() => Row} makeRow
 * @returns {<T>(items: readonly T[], show: (row: Row, item: T, index: number) => void) => void}
 */
export function makeRows(list, makeRow) {
  /** @type {Row[]} */
  const rows = [];
  return (items, show) => {
    for (const row of rows.splice(items.length)) row.element.remove();
    items.forEach((item, index) => {
      if (!rows[index]) list.append((rows[index] = makeRow()).element);
      show(rows[index], item, index);
    });
  };
}

/** @param {HTMLElement} bar @param {number} share of its container's width, from 0 to 1 */
export function setBar(bar, share) {
  bar.style.width = `${Math.min(1, share) * 100}%`;
}

/** A bar in a track, which shows a share. */
export function makeMeter() {
  const bar = make("span", "");
  const show = (/** @type {number} */ share) => setBar(bar, share);
  return { element: make("span", "meter", bar), show };
}

/** Marks the thread that holds the GIL. */
export function makeGilBadge() {
  return Object.assign(make("span", "gil", "GIL"), { title: "Holds the GIL" });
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

/** @typedef {{value: string, label: string, help?: string, isDisabled?: boolean}} RadioChoice */

/**
 * Returns the way to set the buttons of a group, and the checked one.
 * @param {string} id @param {(value: any) => void} onChoice
 * @returns {(choices: RadioChoice[], checked: string | null) => void}
 */
export function radioGroup(id, onChoice) {
  const showRows = makeRows(byId(id), () => {
    const input = Object.assign(make("input", ""), { type: "radio", name: id });
    const text = new Text();
    input.onchange = () => onChoice(input.value);
    return { input, text, element: make("label", "", input, text) };
  });
  return (choices, checked) =>
    showRows(
      choices,
      ({ element, input, text }, { value, label, help = "", isDisabled = false }) => {
        setText(text, label);
        element.title = help;
        Object.assign(input, { value, checked: value === checked, disabled: isDisabled });
      },
    );
}

/** @typedef {{title: string, text: string, label?: string, run?: () => void}} Notice */

/** With a button, if it has a label. @param {string} title @param {string} [text] @param {string} [label] @param {() => void} [run] @returns {Notice} */
export function noticeOf(title, text = "", label, run) {
  return { title, text, label, run };
}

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
    setText(button, notice?.label ?? "");
    button.hidden = !notice?.label;
    button.onclick = () => notice?.run?.();
  };
}
