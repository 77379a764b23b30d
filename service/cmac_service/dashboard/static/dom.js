// Elements. Strings only ever become text nodes, so a name is never read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that it stays selected and a screen reader does not repeat it. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Shows the text, or hides the element if there is none. */
export function say(target, text) {
  target.hidden = !text;
  setText(target, text || "");
}
