// The user's edits, with undo and redo, and moving between images.
import { applyTo, ask, fetchImage, Refusal, send } from "./server.js";
import { changed, isObject, state, suggestions, tell } from "./state.js";

const LEAST_SIDE = 2;
export const steps = { undo: [], redo: [] };
const visited = [];
let opening = 0;

export async function open(number, remember = true) {
  const ticket = ++opening;
  let image;
  try {
    image = await fetchImage(number);
  } catch (error) {
    if (!(error instanceof Refusal)) return tell(error.message);
    image = { number, name: "An unreadable image", marks: {}, suggestions: [], failure: error.message };
  }
  if (ticket !== opening) return;
  if (remember && state.image && state.image.number !== number) visited.push(state.image.number);
  history.replaceState(null, "", `#${number}`);
  changed({ image, selected: null, draft: null, cursor: null });
}

export async function openNext() {
  const { number } = await ask(state.image ? `images/${state.image.number}/next` : "next", {});
  if (number !== null || !state.image) await open(number ?? 0);
  else if (!state.image.finished) tell("This is the last image that is not finished.");
}

export const openPrevious = () => visited.length && open(visited.pop(), false);

// Carries out an edit, and notes the one that would take it back.
function commit(edit, notes = steps.undo) {
  const { image } = state;
  const marks = Object.fromEntries(Object.keys(edit.marks ?? {}).map((id) => [id, image.marks[id] ?? null]));
  notes.push({ number: image.number, edit: { marks, ...("finished" in edit && { finished: image.finished }) } });
  applyTo(image, edit);
  return send(`images/${image.number}`, edit);
}

function edit(change) {
  steps.redo.length = 0;
  return commit(change);
}

export async function retrace(from, to) {
  const step = from.at(-1);
  if (step && step.number !== state.image.number) await open(step.number);
  if (step && step === from.at(-1) && step.number === state.image.number) commit(from.pop().edit, to);
}

export function inImage([x1, y1, x2, y2]) {
  const ordered = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  return ordered.map((edge, i) => Math.min(Math.max(edge, 0), state.image.size[i % 2]));
}

function marksDots(label) {
  const own = Object.values(state.image.marks).filter((mark) => isObject(mark) && mark.label === label);
  return own.length ? own.at(-1).kind === "dot" : state.tool === "dot";
}

// The edit that stores a shape. A suggestion becomes the user's own, as a dot where they use dots.
function stored({ id, kind, box, label, crowd = false, difficult = false }) {
  if (kind === "suggestion") {
    state.image.suggestions = state.image.suggestions.filter((one) => one.id !== id);
    [id, kind] = [null, marksDots(label) ? "dot" : "box"];
  }
  const [x1, y1, x2, y2] = (box = inImage(box));
  if (kind === "dot") box = [0, 1, 0, 1].map((i) => (box[i] + box[i + 2]) / 2);
  else if (Math.min(x2 - x1, y2 - y1) < LEAST_SIDE) return {};
  return { [id ?? crypto.randomUUID()]: { kind, box, label, crowd, difficult } };
}

export function put(shape, select = true) {
  const marks = stored(shape);
  const [id] = Object.keys(marks);
  if (id) edit({ marks });
  changed({ selected: id && select ? id : null, draft: null });
}

export function remove(shape) {
  if (shape.kind === "suggestion") {
    state.image.suggestions = state.image.suggestions.filter((one) => one.id !== shape.id);
    put({ kind: "rejected", box: shape.box, label: shape.label }, false);
  } else {
    edit({ marks: { [shape.id]: null } });
    changed({ selected: null });
  }
}

const accepted = () => Object.assign({}, ...suggestions().map(stored));

export function acceptAll() {
  if (suggestions().length) edit({ marks: accepted() });
}

let finishing = false;
export async function finish() {
  if (finishing) return; // A key that is held down must not finish images that nobody saw.
  finishing = true;
  try {
    if (state.image.size && !state.image.finished) await edit({ marks: accepted(), finished: true });
    await openNext();
  } finally {
    finishing = false;
  }
}

export const reopen = () => edit({ finished: false });

export const editSettings = (change) => send("settings", change);
