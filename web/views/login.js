// Asks for the token when the service wants one.

import { hasToken } from "../client/token.js";
import { byId, setText } from "./dom.js";

/** @import { Actions } from "../actions/index.js" */
/** @import { Store } from "../state/store.js" */

/** @param {Store} store @param {Actions} actions */
export function mountLogin(store, actions) {
  const form = byId("login");
  const field = byId("token", HTMLInputElement);
  form.onsubmit = (event) => {
    event.preventDefault();
    actions.logIn(field.value);
    field.value = "";
  };

  store.subscribe(({ link }) => {
    const wasHidden = form.hidden;
    form.hidden = link.kind !== "locked";
    document.body.classList.toggle("locked", !form.hidden);
    if (form.hidden) return;
    const title = hasToken() ? "That token was not accepted" : "This dashboard needs a token";
    setText(byId("login-title"), title);
    setText(byId("login-reason"), link.reason ?? "");
    if (wasHidden) field.focus();
  });
}
