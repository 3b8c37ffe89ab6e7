// A long list of rows of one height. Only those in sight exist, so thousands cost no more than ten.

import { byId, make, makeRows, onPress } from "./dom-helpers.js";

/** @import { State, Store } from "../state/store.js" */

/** @template {{element: HTMLElement}} Row */
export class VirtualList {
  #spacer = make("div", "rows");
  #showRows;
  #height;

  /** @param {string} id @param {Store} store @param {() => Row} makeRow @param {number} [height] of a row */
  constructor(id, store, makeRow, height = 44) {
    const element = (this.element = byId(id));
    this.#showRows = makeRows(this.#spacer, makeRow);
    this.#height = height;
    if (element.role === "grid") this.#spacer.role = "rowgroup";
    element.append(this.#spacer);
    element.onscroll = store.redraw;
    new ResizeObserver(store.redraw).observe(element);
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

  /** @param {number} index */
  isInSight(index) {
    const top = index * this.#height - this.element.scrollTop;
    return top > -this.#height && top < this.element.clientHeight;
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
   * @param {(row: Row, item: T, index: number) => void} show
   */
  render(items, current, show) {
    const list = this.element;
    this.#fit(items);
    const first = Math.max(0, Math.floor(list.scrollTop / this.#height));
    const inSight = items.slice(first, first + Math.ceil(list.clientHeight / this.#height) + 1);
    let active = "";
    this.#showRows(inSight, (row, item, offset) => {
      const { element } = row;
      const index = first + offset;
      element.id = `${list.id}-row-${index}`;
      if (list.role === "listbox") {
        // Assistive tools cannot count the rows that are not in sight.
        element.role = "option";
        element.ariaPosInSet = String(index + 1);
        element.ariaSetSize = String(items.length);
      }
      show(row, item, index);
      element.style.top = `${index * this.#height}px`;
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

/**
 * A list that keeps its own cursor, by an item's key, so that the cursor follows the item.
 * @template T @template {{element: HTMLElement}} Row @extends {VirtualList<Row>}
 */
export class CursorList extends VirtualList {
  /** @type {unknown} */
  cursor = null;
  #store;
  #model;
  /** @type {{key: unknown, index: number}} */
  #followed = { key: null, index: 0 };

  /**
   * @param {string} id @param {Store} store @param {() => Row} makeRow
   * @param {{items: (state: State) => readonly T[], keyOf: (item: T) => unknown,
   *   onChoose: (item: T) => void, onMove?: (item: T) => void,
   *   selected?: (state: State) => unknown, height?: number}} model `selected` gives the filter's key
   */
  constructor(id, store, makeRow, model) {
    super(id, store, makeRow, model.height);
    this.#store = store;
    this.#model = model;
  }

  get items() {
    return this.#model.items(this.#store.state);
  }

  get current() {
    const { keyOf, selected } = this.#model;
    const key = this.cursor ?? selected?.(this.#store.state);
    return this.items.find((item) => keyOf(item) === key) ?? this.items.at(0);
  }

  /** @param {number} step */
  move(step) {
    if (!this.current) return;
    const item = this.step(this.items, this.current, step);
    this.cursor = this.#model.keyOf(item);
    this.#model.onMove?.(item);
    this.#store.redraw();
  }

  choose(item = this.current) {
    if (!item) return;
    this.cursor = this.#model.keyOf(item);
    this.#model.onChoose(item);
  }

  /** Brings a newly chosen row into sight, and keeps it there as new data moves it. */
  #follow() {
    const { items, current } = this;
    const key = this.cursor ?? this.#model.selected?.(this.#store.state) ?? null;
    if (!current || this.#model.keyOf(current) !== key || this.element.clientHeight === 0) return;
    const index = items.indexOf(current);
    const last = this.#followed;
    if (key !== last.key || (index !== last.index && this.isInSight(last.index)))
      this.step(items, current, 0);
    this.#followed = { key, index };
  }

  /** @param {(row: Row, item: T, index: number) => void} show */
  show(show) {
    const { keyOf, selected } = this.#model;
    this.#follow();
    this.render(this.items, this.current, (row, item, index) => {
      if (selected) row.element.ariaSelected = String(keyOf(item) === selected(this.#store.state));
      onPress(row.element, () => this.choose(item));
      show(row, item, index);
    });
  }
}
