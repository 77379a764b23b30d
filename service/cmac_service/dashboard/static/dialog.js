// The question before an action.

import { byId, say, setText } from "./dom.js";
import { sentence } from "./format.js";

const DOUBLE_CLICK_MS = 600;

let closedAt = -Infinity;
let decline = () => {};

/**
 * Resolves to what `act` gives for the fields' values, or to null after Cancel or Escape.
 * If `act` throws, the question stays, with the error's message. A dangerous question starts on Cancel, so that
 * Enter pressed twice does no harm, and no question takes the second click that was meant for the one before.
 */
export function ask({ title, text, confirm, act, dangerous = true, fields = [] }) {
  const [dialog, yes, no] = ["dialog", "dialog-confirm", "dialog-cancel"].map(byId);
  const form = dialog.firstElementChild;
  setText(byId("dialog-title"), title);
  setText(byId("dialog-text"), text);
  setText(yes, confirm);
  say(byId("dialog-fault"), "");
  yes.className = dangerous ? "danger" : "primary";
  byId("dialog-fields").replaceChildren(...fields);
  const setBusy = (isBusy) => (yes.ariaDisabled = no.ariaDisabled = isBusy ? "true" : null);
  const waitMs = closedAt + DOUBLE_CLICK_MS - performance.now();
  const arming = waitMs > 0 && setTimeout(() => setBusy(false), waitMs);
  setBusy(waitMs > 0);
  const isMeant = (event) => event.detail <= 1 && !yes.ariaDisabled;
  yes.onclick = (event) => {
    if (!isMeant(event)) event.preventDefault();
  };
  no.onclick = (event) => {
    if (isMeant(event)) dismiss();
  };
  dialog.showModal();
  if (dangerous) no.focus();
  return new Promise((resolve, reject) => {
    let isActing = false;
    // The close event comes late: a key pressed before it would find this question still waiting.
    dialog.oncancel = decline = () => {
      clearTimeout(arming);
      if (!isActing) resolve(null);
    };
    dialog.onclose = () => dialog.open || decline();
    form.onsubmit = async (event) => {
      event.preventDefault();
      setBusy((isActing = true));
      try {
        resolve(await act(Object.fromEntries(new FormData(form))));
        closedAt = performance.now();
        dismiss();
      } catch (error) {
        if (!dialog.open) reject(error);
        say(byId("dialog-fault"), sentence(error.message));
        setBusy((isActing = false));
      }
    };
  });
}

/** Answers an open question with no. What was confirmed already still runs to its end. */
export function dismiss() {
  byId("dialog").close();
  decline();
}
