// Every action, with its key. The buttons and the list of keys are made from this table.
import * as editing from "./editing.js";
import { askName, leave, showHelp, showImages } from "./dialogs.js";
import { cancelDrag, newShape } from "./pointer.js";
import { changed, isObject, selectedShape, shapes, state, suggestions, tell } from "./state.js";
import { contrast, fit, middle, reveal, toImage, toScreen, view, zoom } from "./view.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 10;
const NUMBER_MS = 700;
const { steps } = editing;

const centre = ({ box }) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
const hasImage = () => Boolean(state.image?.size);
const always = () => true;
const tool = (name) => ({ run: () => changed({ tool: name, draft: null }), pressed: () => state.tool === name });
const zoomBy = (factor) => () => zoom(factor, state.cursor ? toScreen(state.cursor) : middle());
const resizeDots = (factor) => () => editing.editSettings({ dot_size: Math.max(state.status.dot_size * factor, 4) });
const showMore = (step) => () => changed({ threshold: Math.min(Math.max(state.threshold - step, 0.15), 0.9) });

export const commands = {
  finish: { key: "Enter", text: "Accept all, finish the image and go on", run: editing.finish, enabled: () => state.image },
  accept: {
    key: "A",
    text: "Accept the selected suggestion, or all",
    run: () => (selectedShape()?.kind === "suggestion" ? editing.put(selectedShape()) : editing.acceptAll()),
    enabled: () => suggestions().length,
  },
  remove: { key: "Delete", also: "Backspace", text: "Delete, or reject a suggestion", run: () => editing.remove(selectedShape()), enabled: selectedShape },
  number: { key: "1 2 3 …", text: "Choose a class, or change the selected box's" },
  add: { key: "N", text: "Add a class", run: () => askName(null), enabled: always },
  rename: { key: "Shift+N", text: "Rename the chosen class", run: () => askName(state.label), enabled: always },
  box: { key: "B", text: "Draw boxes", ...tool("box") },
  dot: { key: "D", text: "Place dots", ...tool("dot") },
  area: { key: "R", text: "Draw an area in which all is marked", ...tool("finished") },
  smaller: { key: "[", text: "Smaller dots", run: resizeDots(1 / 1.1) },
  larger: { key: "]", text: "Larger dots", run: resizeDots(1.1) },
  following: { key: "S", text: "Select the next box", run: () => selectNext(1) },
  preceding: { key: "Shift+S", text: "Select the one before", run: () => selectNext(-1) },
  arrows: { key: "← ↑ → ↓", text: "Move the selected box, or the crosshair" },
  resize: { key: "Shift+→", text: "Resize the selected box" },
  fine: { key: "Alt+→", text: "Either, by one pixel" },
  place: { key: "Space", text: "A corner or a dot at the crosshair", run: placeAtCursor },
  cancel: { key: "Escape", text: "Select nothing", run: () => (cancelDrag(), changed({ selected: null })) },
  undo: { key: "Z", also: "Ctrl+Z", text: "Undo; Ctrl+Z too", run: () => editing.retrace(steps.undo, steps.redo), enabled: () => steps.undo.length },
  redo: { key: "Y", also: "Ctrl+Y Ctrl+Shift+Z", text: "Redo", run: () => editing.retrace(steps.redo, steps.undo), enabled: () => steps.redo.length },
  closer: { key: "+", also: "=", text: "Zoom in", run: zoomBy(1.5) },
  further: { key: "-", text: "Zoom out", run: zoomBy(1 / 1.5) },
  fit: { key: "F", text: "Show the whole image", run: fit },
  contrast: { key: "C", text: "More contrast, and then none", run: () => changed({ contrast: (contrast() + 1) % state.image.contrasts }) },
  hide: { key: "H", text: "Hide or show the boxes", run: () => changed({ hidden: !state.hidden }) },
  more: { key: "M", text: "More suggestions", run: showMore(0.1) },
  fewer: { key: "Shift+M", text: "Fewer suggestions", run: showMore(-0.1) },
  reopen: { key: "U", text: "Reopen a finished image", run: editing.reopen, enabled: () => state.image?.finished },
  skip: { key: ".", also: "PageDown", text: "Go on, without finishing", run: editing.openNext, enabled: always },
  back: { key: ",", also: "PageUp", text: "Go back", run: editing.openPrevious, enabled: always },
  images: { key: "G", text: "Go to an image by its name", run: showImages, enabled: always },
  help: { key: "?", text: "Show the keys", run: showHelp, enabled: always },
  leave: { key: "Shift+Q", text: "Leave", run: leave, enabled: always },
};

export const isEnabled = (command) => Boolean(state.status && (command.enabled ?? hasImage)());

export async function run(command) {
  try {
    if (isEnabled(command)) await command.run();
  } catch (error) {
    tell(error.message);
  }
}

export function chooseClass(label, shape = selectedShape()) {
  if (shape && (isObject(shape) || shape.kind === "suggestion")) editing.put({ ...shape, label });
  changed({ label });
}

// Two digits in quick succession are one number, if there is such a class.
let typed = { digits: "", at: 0 };
function typeDigit(digit) {
  const longer = performance.now() - typed.at < NUMBER_MS ? typed.digits + digit : digit;
  const digits = [longer, digit].find((own) => Number(own) && Number(own) <= state.status.classes.length);
  typed = { digits: digits ?? "", at: performance.now() };
  if (digits) chooseClass(Number(digits) - 1);
}

function selectNext(step) {
  const ordered = shapes().sort((a, b) => centre(a)[0] - centre(b)[0]);
  const at = ordered.findIndex(({ id }) => id === state.selected);
  const shape = ordered.at(at < 0 ? Math.min(step, 0) : (at + step) % ordered.length);
  if (shape) reveal(centre(shape));
  changed({ selected: shape?.id ?? null });
}

const cursor = () => editing.inImage([0, 1, 0, 1].map((i) => (state.cursor ?? toImage(middle()))[i])).slice(2);

function placeAtCursor() {
  if (state.draft) editing.put({ ...state.draft, box: [...state.draft.box.slice(0, 2), ...cursor()] }, false);
  else if (state.tool === "dot") editing.put(newShape(cursor()), false);
  else changed({ draft: newShape(cursor()), cursor: cursor(), selected: null });
}

function nudge(direction, event) {
  const [dx, dy] = direction.map((sign) => sign * (event.altKey ? 1 : Math.max(STEP / view.scale, 1)));
  const shape = selectedShape();
  if (shape) {
    const moves = event.shiftKey && shape.kind !== "dot" ? [0, 0, dx, dy] : [dx, dy, dx, dy];
    editing.put({ ...shape, box: shape.box.map((edge, i) => edge + moves[i]) });
    return reveal(centre(shape));
  }
  state.cursor = cursor().map((at, i) => at + [dx, dy][i] * (event.shiftKey ? 5 : 1));
  reveal(cursor());
  changed({ cursor: cursor(), draft: state.draft && { ...state.draft, box: [...state.draft.box.slice(0, 2), ...cursor()] } });
}

function nameOf({ key, ctrlKey, metaKey, shiftKey }) {
  const letter = /^[a-z]$/i.test(key);
  const name = key === " " ? "Space" : letter ? key.toUpperCase() : key;
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shiftKey && letter ? "Shift+" : ""}${name}`;
}

document.addEventListener("keydown", (event) => {
  const name = nameOf(event);
  const pressesButton = event.target.matches("button") && ["Enter", "Space"].includes(name);
  if (!state.status || pressesButton || event.target.matches("input") || document.querySelector("dialog[open]")) return;
  const command = Object.values(commands).find(({ key, also = "", run }) => run && [key, ...also.split(" ")].includes(name));
  if (name in ARROWS && hasImage()) nudge(ARROWS[name], event);
  else if (/^\d$/.test(name)) typeDigit(name);
  else if (!command) return;
  else if (!(event.repeat && command === commands.finish)) run(command);
  event.preventDefault();
});
