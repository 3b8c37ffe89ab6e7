// Asks for the token when the service wants one.

import { hasToken } from "../../client/access-token.js";
import { byId, make, setText } from "../../widgets/dom-helpers.js";

/** @import { Actions } from "../../actions/all-actions.js" */
/** @import { Store } from "../../state/store.js" */

/** The form's title and field take the place of these parts of the service's message. */
const FOR_SCRIPTS = /^the token is \w+\. |Send it as .*? address\. /g;

/** As sentences, with each command set apart. @param {string} message */
function explain(message) {
  const text = message.replace(FOR_SCRIPTS, "").replace(/^./, (first) => first.toUpperCase());
  return text.split("`").map((part, index) => (index % 2 ? make("code", "", part) : part));
}

/** @param {Store} store @param {Actions} actions */
export function mountLogin(store, actions) {
  const form = byId("login");
  const field = byId("token", HTMLInputElement);
  /** @type {string | undefined} */
  let shown;
  form.onsubmit = (event) => {
    event.preventDefault();
    actions.logIn(field.value);
    field.value = "";
  };

  store.subscribe(({ connection }) => {
    const wasHidden = form.hidden;
    form.hidden = connection.kind !== "locked";
    document.body.classList.toggle("locked", !form.hidden);
    if (form.hidden) return;
    const title = hasToken() ? "That token was not accepted" : "This dashboard needs a token";
    setText(byId("login-title"), title);
    if (connection.reason !== shown)
      byId("login-reason").replaceChildren(...explain(connection.reason ?? ""));
    shown = connection.reason;
    if (wasHidden) field.focus();
  });
}
