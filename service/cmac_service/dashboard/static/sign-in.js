// The form that asks for a token.

import { token } from "./api.js";
import { byId, setText } from "./dom.js";

const POSSIBLE_TOKEN = /^[!-~]+$/; // Anything else cannot go into a header.
const UNKNOWN = "The server does not know this token.";

export function startSignIn(link) {
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    const typed = byId("token").value.trim();
    byId("sign-in").reset();
    if (!POSSIBLE_TOKEN.test(typed)) return setText(byId("token-fault"), UNKNOWN);
    token.set(typed);
    link.connect();
  };
  byId("forget-token").onclick = () => {
    token.forget();
    location.reload();
  };
}

export function showSignIn(state, role) {
  if (state === "locked") {
    setText(byId("token-fault"), token.get() ? UNKNOWN : "");
    token.forget();
    byId("sign-in").hidden = false;
    byId("token").focus();
  } else if (state === "live") {
    byId("sign-in").hidden = true;
  }
  byId("forget-token").hidden = !token.get() || role === "public";
  setText(byId("forget-token"), `Sign out (${role})`);
}
