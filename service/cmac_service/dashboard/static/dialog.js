// The question before an action.

import { byId, setText } from "./dom.js";

/**
 * Resolves to the fields' values, or to null after Cancel or Escape.
 * A dangerous question starts on Cancel, so that Enter pressed twice does no harm.
 */
export function ask({ title, text, confirm, dangerous = true, fields = [] }) {
  const dialog = byId("dialog");
  setText(byId("dialog-title"), title);
  setText(byId("dialog-text"), text);
  setText(byId("dialog-confirm"), confirm);
  byId("dialog-confirm").className = dangerous ? "danger" : "primary";
  byId("dialog-fields").replaceChildren(...fields);
  byId("dialog-cancel").onclick = dismiss;
  dialog.returnValue = "";
  dialog.showModal();
  if (dangerous) byId("dialog-cancel").focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      resolve(dialog.returnValue === "confirm" ? Object.fromEntries(new FormData(dialog.firstElementChild)) : null);
    };
  });
}

/** Answers an open question with no. */
export function dismiss() {
  byId("dialog").close("");
}
