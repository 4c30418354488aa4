// What the page knows. Whoever changes it calls `changed`, and all views follow.
export const state = {
  status: null,
  image: null,
  tool: "box",
  label: 0,
  selected: null,
  threshold: 0.5,
  contrast: null,
  hidden: false,
  draft: null, // The box that is being drawn or moved.
  cursor: null, // The crosshair, in the image's pixels.
  unsaved: 0,
  failure: "", // Why the server cannot be reached, or cannot save.
  message: "",
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function changed(update = {}) {
  Object.assign(state, update);
  for (const listener of listeners) listener();
}

let timer;
export function tell(message) {
  clearTimeout(timer);
  timer = setTimeout(() => changed({ message: "" }), 5000);
  changed({ message });
}

export const isObject = (mark) => mark.kind === "box" || mark.kind === "dot";

export function suggestions() {
  const all = state.image?.suggestions ?? [];
  return all.filter((one) => one.score >= state.threshold).map((one) => ({ ...one, kind: "suggestion" }));
}

// All that is drawn and can be selected.
export function shapes() {
  const marks = Object.entries(state.image?.marks ?? {}).map(([id, mark]) => ({ ...mark, id }));
  return [...marks.filter((mark) => mark.kind !== "rejected"), ...suggestions()];
}

export const selectedShape = () => state.selected && shapes().find((one) => one.id === state.selected);

const COLOURS = [
  "#22d3ee", "#fb923c", "#f472b6", "#a3e635", "#facc15", "#a78bfa",
  "#f87171", "#2dd4bf", "#60a5fa", "#e879f9", "#d6b48c", "#e2e8f0",
];
export const colourOf = (label) => COLOURS[label] ?? `hsl(${(label * 137.5) % 360} 85% 68%)`;
