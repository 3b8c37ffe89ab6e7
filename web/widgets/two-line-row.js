// The row of the thread, operation and worker lists: a name and its state, over figures and a bar.

import { make, setLongText, setText } from "./dom-helpers.js";

export class TwoLineRow {
  name = make("span", "row-name");
  aside = make("span", "row-aside");
  state = make("span", "row-state");
  detail = make("span", "row-where");
  age = make("span", "row-age");
  #bar = make("span", "");
  #meter = make("span", "meter", this.#bar);
  element = make(
    "div",
    "row pair",
    make("div", "", this.name, this.aside, this.state),
    make("div", "", this.detail, this.age, this.#meter),
  );

  /** @param {{name: string, aside: string, state: string, detail: string, share?: number}} row */
  show({ name, aside, state, detail, share }) {
    setLongText(this.name, name);
    setText(this.aside, aside);
    setText(this.state, state);
    setText(this.detail, (this.detail.title = detail));
    this.#meter.hidden = share === undefined;
    this.#bar.style.width = `${Math.min(1, share ?? 0) * 100}%`;
  }
}
