// The row of the thread, operation and worker lists: a name and its state, over figures and a bar.

import { make, makeMeter, setLongText, setText, setTitledText } from "./dom-helpers.js";

export class TwoLineRow {
  name = make("span", "row-name");
  aside = make("span", "row-aside");
  state = make("span", "row-state");
  detail = make("span", "row-where");
  age = make("span", "row-age");
  #meter = makeMeter();
  element = make(
    "div",
    "row pair",
    make("div", "", this.name, this.aside, this.state),
    make("div", "", this.detail, this.age, this.#meter.element),
  );

  /** @param {{name: string, aside: string, state: string, detail: string, share?: number}} row */
  show({ name, aside, state, detail, share }) {
    setLongText(this.name, name);
    setText(this.aside, aside);
    setText(this.state, state);
    setTitledText(this.detail, detail);
    this.#meter.element.hidden = share === undefined;
    this.#meter.show(share ?? 0);
  }
}
