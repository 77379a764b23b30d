// The list of models. Entries are changed in place, so the keyboard's focus stays where it is.

import { byId, element, setText } from "./dom.js";
import { counted } from "./format.js";

const entries = new Map();

export function showModels({ models, unusable }, chosen) {
  const all = [...models, ...Object.keys(unusable).map((name) => ({ name, mode: "unusable" }))];
  const names = new Set(all.map(({ name }) => name));
  for (const [name, entry] of entries) {
    if (!names.has(name)) {
      entry.item.remove();
      entries.delete(name);
    }
  }
  const list = byId("models");
  all.forEach(({ name, mode, samples, stepping }, place) => {
    if (!entries.has(name)) entries.set(name, newEntry(name));
    const entry = entries.get(name);
    if (list.children[place] !== entry.item) list.insertBefore(entry.item, list.children[place] ?? null);
    entry.link.dataset.mode = mode;
    if (name === chosen && !entry.link.ariaCurrent) entry.link.scrollIntoView({ block: "nearest" });
    entry.link.ariaCurrent = name === chosen ? "page" : null;
    setText(entry.mode, mode);
    setText(entry.detail, stepping ? " · in a loop" : mode === "unusable" ? "" : ` · ${counted(samples, "sample")}`);
  });
}

function newEntry(name) {
  const [mode, detail] = [element("b"), element("span")];
  const link = element("a", { href: `#${name}` }, element("b", {}, name), element("small", {}, mode, detail));
  return { item: element("li", {}, link), link, mode, detail };
}
