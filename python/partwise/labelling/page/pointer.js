// The mouse, a pen and fingers. A drag draws, unless it starts on the selected shape or on a dot.
import { put } from "./editing.js";
import { changed, selectedShape, shapes, state } from "./state.js";
import { canvas, dotRadius, pan, redraw, toImage, toScreen, zoom } from "./view.js";

const GRIP = 7;
const SLIP = 4;
const ALL_EDGES = [0, 1, 2, 3];
const CURSORS = { 0: "ew", 2: "ew", 1: "ns", 3: "ns", "0,1": "nwse", "2,3": "nwse", "2,1": "nesw", "0,3": "nesw" };
const pointers = new Map();
let drag = null;

const place = (event) => [event.offsetX, event.offsetY];
const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);

// The edges that a drag from this point would move: none, one, two or all.
function gripped({ kind, box }, point) {
  const edges = toScreen(box);
  if (kind === "dot") {
    return Math.hypot(point[0] - edges[0], point[1] - edges[1]) < Math.min(dotRadius() + 2, 12) ? ALL_EDGES : [];
  }
  if ([0, 1].some((i) => point[i] < edges[i] - GRIP || point[i] > edges[i + 2] + GRIP)) return [];
  const near = [0, 1].flatMap((i) => {
    const reach = Math.min(GRIP, (edges[i + 2] - edges[i]) / 4);
    return point[i] < edges[i] + reach ? [i] : point[i] > edges[i + 2] - reach ? [i + 2] : [];
  });
  // A finished area is there to be drawn in.
  return near.length || kind === "finished" ? near : ALL_EDGES;
}

function shapeAt(point) {
  return shapes().filter((one) => gripped(one, point).length).sort((a, b) => area(a) - area(b))[0];
}

export function newShape(point) {
  return { kind: state.tool, label: state.label, box: [...point, ...point] };
}

function grab(point) {
  const [selected, under] = [selectedShape(), shapeAt(point)];
  const shape = selected && gripped(selected, point).length ? selected : under?.kind === "dot" && under;
  if (shape) return { shape, edges: gripped(shape, point) };
  return { shape: newShape(toImage(point)), edges: state.tool === "dot" ? ALL_EDGES : [2, 3] };
}

canvas.addEventListener("pointerdown", (event) => {
  if (!state.image?.size) return;
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, place(event));
  const pans = event.button !== 0 || event.shiftKey || pointers.size > 1;
  drag = pans ? null : { start: place(event), from: toImage(place(event)), ...grab(place(event)) };
  changed({ draft: null });
});

canvas.addEventListener("pointermove", (event) => {
  if (!state.image?.size) return;
  const [point, last] = [place(event), pointers.get(event.pointerId)];
  if (!last) {
    const edges = state.selected ? gripped(selectedShape() ?? newShape([-1e9, -1e9]), point) : [];
    canvas.style.cursor = edges.length === 4 ? "move" : edges.length ? `${CURSORS[edges]}-resize` : "crosshair";
  } else if (!drag) {
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    const gap = (from) => Math.max(Math.hypot(from[0] - other[0], from[1] - other[1]), 1);
    if (other) zoom(gap(point) / gap(last), point.map((at, i) => (at + other[i]) / 2));
    pan(...point.map((at, i) => (at - last[i]) / pointers.size));
  } else if (state.draft || Math.hypot(point[0] - drag.start[0], point[1] - drag.start[1]) > SLIP) {
    const moves = toImage(point).map((at, i) => at - drag.from[i]);
    state.draft = { ...drag.shape, box: drag.shape.box.map((edge, i) => edge + drag.edges.includes(i) * moves[i % 2]) };
  }
  if (last) pointers.set(event.pointerId, point);
  state.cursor = event.pointerType === "touch" ? null : toImage(point);
  redraw();
});

canvas.addEventListener("pointerup", (event) => {
  pointers.delete(event.pointerId);
  if (!drag) return;
  const under = shapeAt(place(event));
  // A new shape is left unselected, so that the next may start within it.
  if (state.draft) put(state.draft, Boolean(drag.shape.id));
  else if (under || state.tool !== "dot") changed({ selected: under?.id ?? null });
  else if (drag.from.every((at, i) => at >= 0 && at <= state.image.size[i])) put(newShape(drag.from), false);
  drag = null;
});

export function cancelDrag() {
  drag = null;
  pointers.clear();
  changed({ draft: null });
}

canvas.addEventListener("pointercancel", cancelDrag);
canvas.addEventListener("pointerleave", () => changed({ cursor: null }));
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const steps = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    if (state.image?.size) zoom(2 ** (-steps / 400), place(event));
  },
  { passive: false },
);
