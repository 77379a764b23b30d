// Light or dark, and the stylesheet's colours in the form that a canvas takes.

import { byId, element } from "./dom.js";

const KEY = "cmac-theme";
const resolved = new Map();

/** Fires "change" when the colours are other ones. */
export const theme = new EventTarget();

/** The present value of `--name` in theme.css. */
export function color(name) {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(element("span"));
    probe.style.color = `var(--${name})`;
    resolved.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(name);
}

export function startTheme() {
  const choice = byId("theme");
  const apply = () => {
    document.documentElement.style.colorScheme = choice.value;
    resolved.clear();
    theme.dispatchEvent(new Event("change"));
  };
  choice.value = localStorage.getItem(KEY) ?? choice.value;
  choice.onchange = () => {
    localStorage.setItem(KEY, choice.value);
    apply();
  };
  matchMedia("(prefers-color-scheme: dark)").onchange = apply;
  apply();
}
