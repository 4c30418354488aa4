// Users' text only ever becomes text nodes.
export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Leaves an element alone if its text is as before, so that a screen reader does not repeat it.
export function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
