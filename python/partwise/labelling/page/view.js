// The canvas: zoom and pan, the image's tiles, and the shapes on them.
import { colourOf, onChange, shapes, state } from "./state.js";

const KEPT_TILES = 60;
const MARGIN = 14;
const FINISHED = "#4ade80";
const MOST_CAPTIONS = 60;

export const canvas = document.getElementById("canvas");
const pen = canvas.getContext("2d");
export const view = { scale: 1, x: 0, y: 0, fitted: true };
const tiles = new Map();
let [shown, due] = [null, false];

export const toImage = ([x, y]) => [(x - view.x) / view.scale, (y - view.y) / view.scale];
export const toScreen = (values) => values.map((value, i) => value * view.scale + (i % 2 ? view.y : view.x));
export const inView = () => [...toImage([0, 0]), ...toImage([canvas.clientWidth, canvas.clientHeight])];
export const contrast = () => state.contrast ?? state.image.contrast;
export const middle = () => [canvas.clientWidth / 2, canvas.clientHeight / 2];

function fittingScale() {
  const [width, height] = state.image.size;
  return Math.max(Math.min((canvas.clientWidth - 2 * MARGIN) / width, (canvas.clientHeight - 2 * MARGIN) / height), 1e-4);
}

export function fit() {
  view.fitted = true;
  redraw();
}

export function pan(dx, dy) {
  const [x, y] = middle();
  const [width, height] = state.image.size.map((side) => side * view.scale);
  view.x = Math.min(Math.max(view.x + dx, x - width), x);
  view.y = Math.min(Math.max(view.y + dy, y - height), y);
  view.fitted = false;
  redraw();
}

export function zoom(factor, [x, y]) {
  const [across, down] = toImage([x, y]);
  view.scale = Math.min(Math.max(view.scale * factor, fittingScale() / 2), Math.max(40, fittingScale()));
  pan(x - across * view.scale - view.x, y - down * view.scale - view.y);
}

export function reveal(point) {
  const [dx, dy] = toScreen(point).map((at, i) => Math.min(Math.max(at, MARGIN), 2 * middle()[i] - MARGIN) - at);
  if (Math.abs(dx) + Math.abs(dy) > 1) pan(dx, dy);
}

export function redraw() {
  if (!due) requestAnimationFrame(draw);
  due = true;
}

function tile(level, x, y) {
  const source = `images/${state.image.number}/contrast/${contrast()}/${level}/${x}/${y}`;
  let picture = tiles.get(source);
  if (!picture) {
    picture = Object.assign(new Image(), { src: source });
    const failed = () => setTimeout(() => tiles.delete(source), 2000);
    picture.decode().then(() => ((picture.ready = true), redraw()), failed);
  }
  tiles.delete(source);
  tiles.set(source, picture);
  if (tiles.size > KEPT_TILES) tiles.delete(tiles.keys().next().value);
  return picture.ready ? picture : null;
}

// The whole image in one tile stands in until the sharper ones have come.
function drawImage() {
  const { size, tile: side } = state.image;
  const coarsest = Math.max(Math.ceil(Math.log2(Math.max(...size) / side)), 0);
  const sharpest = Math.min(Math.max(Math.floor(0.3 - Math.log2(view.scale * devicePixelRatio)), 0), coarsest);
  const [from, to] = [toImage([0, 0]), toImage([canvas.clientWidth, canvas.clientHeight])];
  pen.imageSmoothingEnabled = view.scale < 6;
  for (const level of new Set([coarsest, sharpest])) {
    const span = side * 2 ** level;
    const [left, top] = from.map((at) => Math.max(Math.floor(at / span), 0));
    for (let y = top; y * span < Math.min(to[1], size[1]); y++) {
      for (let x = left; x * span < Math.min(to[0], size[0]); x++) {
        const picture = tile(level, x, y);
        const corners = [x, y, x + 1, y + 1].map((n, i) => Math.min(n * span, size[i % 2]));
        const [x1, y1, x2, y2] = toScreen(corners).map(Math.round);
        if (picture) pen.drawImage(picture, x1, y1, x2 - x1, y2 - y1);
      }
    }
  }
}

export const dotRadius = () => Math.max((state.status.dot_size * view.scale) / 2, 3);

function outline(path, { kind, box }) {
  const [x1, y1, x2, y2] = toScreen(box);
  if (kind !== "dot") return path.rect(x1, y1, x2 - x1, y2 - y1);
  for (const radius of [dotRadius(), 1]) {
    path.moveTo(x1 + radius, y1);
    path.arc(x1, y1, radius, 0, 2 * Math.PI);
  }
}

function stroke(shapes, width, plain = false) {
  const [{ kind, label }] = shapes;
  const colour = kind === "finished" ? FINISHED : colourOf(label);
  // Few shapes get a dark rim, which shows them on any ground. Thousands are drawn thin and fast.
  for (const [style, extra] of plain ? [[colour, 0]] : [["#0009", 2], [colour, 0]]) {
    pen.setLineDash(kind === "suggestion" && !plain && !extra ? [7, 5] : []);
    Object.assign(pen, { strokeStyle: style, lineWidth: width + extra, globalAlpha: plain && kind === "suggestion" ? 0.5 : 1 });
    for (const shape of shapes) {
      pen.beginPath();
      outline(pen, shape);
      pen.stroke();
    }
  }
  pen.globalAlpha = 1;
}

function caption({ kind, label, score, box }) {
  const [x1, y1, x2] = toScreen(box);
  const name = state.status.classes[label] ?? "";
  const text = kind === "finished" ? "finished" : kind === "suggestion" ? `${name} ${Math.round(100 * score)}%` : name;
  const width = pen.measureText(text).width + 10;
  if (kind === "dot" || width > 1.5 * (x2 - x1)) return;
  const [colour, top] = [kind === "finished" ? FINISHED : colourOf(label), y1 < 19 ? y1 : y1 - 19];
  pen.fillStyle = kind === "suggestion" ? "#000b" : colour;
  pen.fillRect(x1 - 1, top, width, 18);
  pen.fillStyle = kind === "suggestion" ? colour : "#000";
  pen.fillText(text, x1 + 4, top + 13);
}

function drawSelected(shape) {
  stroke([shape], 3);
  if (shape.kind === "dot") return;
  const [x1, y1, x2, y2] = toScreen(shape.box);
  pen.setLineDash([]);
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: 1 });
  for (const [x, y] of [[x1, y1], [x2, y1], [x1, y2], [x2, y2]]) {
    pen.fillRect(x - 4, y - 4, 8, 8);
    pen.strokeRect(x - 4, y - 4, 8, 8);
  }
}

function drawShapes() {
  const [from, to] = [toImage([-40, -40]), toImage([canvas.clientWidth + 40, canvas.clientHeight + 40])];
  const visible = shapes().filter(
    ({ id, box }) => id !== state.draft?.id && box[2] > from[0] && box[3] > from[1] && box[0] < to[0] && box[1] < to[1],
  );
  const groups = new Map();
  for (const shape of visible) {
    const key = `${shape.kind} ${shape.label}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(shape);
  }
  const crowded = visible.length > MOST_CAPTIONS;
  for (const group of groups.values()) stroke(group, crowded ? 1 : 2, visible.length > 500);
  pen.font = "600 12px system-ui, sans-serif";
  if (!crowded) visible.forEach(caption);
  const selected = state.draft ?? visible.find(({ id }) => id === state.selected);
  if (selected) drawSelected(selected);
}

function drawCrosshair() {
  const [x, y] = toScreen(state.cursor).map(Math.round);
  const [x1, y1, x2, y2] = toScreen([0, 0, ...state.image.size]);
  if (x < x1 - 1 || x > x2 + 1 || y < y1 - 1 || y > y2 + 1) return;
  for (const [style, shift] of [["#0005", 1], ["#fff9", 0]]) {
    pen.fillStyle = style;
    pen.fillRect(x1, y + shift, x2 - x1, 1);
    pen.fillRect(x + shift, y1, 1, y2 - y1);
  }
}

function draw() {
  due = false;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width / devicePixelRatio, height / devicePixelRatio);
  if (!state.image?.size || !state.status) return;
  if (view.fitted || shown !== state.image.number) {
    const scale = fittingScale();
    const [x, y] = middle().map((at, i) => at - (state.image.size[i] * scale) / 2);
    Object.assign(view, { scale, x, y, fitted: true });
    shown = state.image.number;
  }
  drawImage();
  if (!state.hidden) drawShapes();
  if (state.cursor) drawCrosshair();
}

onChange(redraw);
new ResizeObserver(redraw).observe(canvas);
