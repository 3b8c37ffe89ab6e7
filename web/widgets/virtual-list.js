// A long list of rows of one height. Only those in sight exist, so thousands cost no more than ten.

import { make, showItems } from "./dom-helpers.js";

const ROW_HEIGHT = 44;

/**
 * Tells assistive tools where a row stands among those that are not in sight.
 * @param {HTMLElement} element @param {string} kind @param {number} index @param {number} count
 * @param {boolean} isSelected
 */
export function markOption(element, kind, index, count, isSelected) {
  element.role = "option";
  element.id = `${kind}-${index}`;
  element.ariaPosInSet = String(index + 1);
  element.ariaSetSize = String(count);
  element.ariaSelected = String(isSelected);
}

/** @template {{element: HTMLElement}} Row */
export class VirtualList {
  #spacer = make("div", "rows");
  /** @type {Row[]} */
  #rows = [];
  #makeRow;
  #height;

  /**
   * @param {HTMLElement} element @param {() => Row} makeRow @param {() => void} redraw
   * @param {number} [height] of a row
   */
  constructor(element, makeRow, redraw, height = ROW_HEIGHT) {
    this.element = element;
    this.#makeRow = makeRow;
    this.#height = height;
    if (element.role === "grid") this.#spacer.role = "rowgroup";
    element.append(this.#spacer);
    element.onscroll = redraw;
    new ResizeObserver(redraw).observe(element);
  }

  /**
   * Returns the item that many rows on, or the one at that end, and brings it into sight.
   * @template T @param {readonly T[]} items @param {T} from @param {number} step
   */
  step(items, from, step) {
    const { element } = this;
    const index = Math.max(0, Math.min(items.length - 1, items.indexOf(from) + step));
    this.#fit(items);
    const heads = this.#spacer.offsetTop;
    const least = heads + (index + 1) * this.#height - element.clientHeight;
    element.scrollTop = Math.min(index * this.#height, Math.max(least, element.scrollTop));
    return items[index];
  }

  /** @template T @param {readonly T[]} items @param {T} item */
  centre(items, item) {
    this.#fit(items);
    this.element.scrollTop =
      (items.indexOf(item) + 0.5) * this.#height - this.element.clientHeight / 2;
  }

  /**
   * Returns the items in sight.
   * @template T @param {readonly T[]} items @param {T | undefined} current
   * @param {(row: Row, item: T, index: number) => void} show must give the row's element an id
   */
  render(items, current, show) {
    const list = this.element;
    this.#fit(items);
    const first = Math.max(0, Math.floor(list.scrollTop / this.#height));
    const inSight = items.slice(first, first + Math.ceil(list.clientHeight / this.#height) + 1);
    let active = "";
    showItems(this.#spacer, this.#rows, inSight, this.#makeRow, (row, item, offset) => {
      const { element } = row;
      show(row, item, first + offset);
      element.style.top = `${(first + offset) * this.#height}px`;
      element.style.height = `${this.#height}px`;
      element.classList.toggle("inspected", item === current);
      if (item === current) active = element.id;
    });
    if (active) list.setAttribute("aria-activedescendant", active);
    else list.removeAttribute("aria-activedescendant");
    return inSight;
  }

  /** @param {readonly unknown[]} items */
  #fit(items) {
    this.#spacer.style.height = `${items.length * this.#height}px`;
  }
}
