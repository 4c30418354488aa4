// All around the canvas: it shows the state, and says what to do next.
import { chooseClass, commands, isEnabled, run } from "./commands.js";
import { askName } from "./dialogs.js";
import { editSettings, open } from "./editing.js";
import { byId, counted, make, write } from "./elements.js";
import { ask } from "./server.js";
import { changed, colourOf, isObject, onChange, selectedShape, state, suggestions } from "./state.js";
import { contrast } from "./view.js";

const buttons = [...document.querySelectorAll("[data-command]")];
const shownFor = {};

// Whether a part must be built again, which would take the focus from it.
function isStale(part, ...inputs) {
  const [before, now] = [shownFor[part], JSON.stringify(inputs)];
  shownFor[part] = now;
  return before !== now;
}

function hint({ image, status, tool }) {
  const objects = status.counts.reduce((sum, count) => sum + count);
  if (!image.size) return "Go on to the next image.";
  if (status.finished === status.images) return "Every image is finished. Leave, to get the labels and the model.";
  if (image.finished) return "This image is finished. You can still correct it.";
  if (tool === "finished") return "Drag around an area in which you have marked every object.";
  if (objects < status.least_boxes) {
    const how = tool === "dot" ? "Click on each object; [ and ] fit the circle to it" : "Drag a box around each object";
    return `${how}. Suggestions begin after ${status.least_boxes - objects} more.`;
  }
  if (suggestions().length) return "Dashed boxes are suggestions. Correct or delete the wrong ones, and add what is missing.";
  if (status.searching || (!status.rounds && status.state !== "idle")) return "Suggestions are on their way. You can go on marking.";
  return "Mark every object that is left. All else in a finished image counts as background.";
}

function showClasses({ classes, counts }) {
  if (!isStale("classes", classes, counts, state.label)) return;
  const entry = (name, label) => {
    const swatch = make("i");
    swatch.style.background = colourOf(label);
    const onclick = ({ detail }) => (detail > 1 ? askName(label) : (byId("canvas").focus(), chooseClass(label)));
    const properties = { title: `${name} (double-click to rename)`, ariaPressed: label === state.label, onclick };
    return make("li", {}, make("button", properties, make("kbd", {}, label + 1), swatch, make("b", {}, name), make("small", {}, counts[label])));
  };
  byId("classes").replaceChildren(...classes.map(entry));
}

function showModel({ curve, levelled_off, rounds, backbone, notice, state: activity }) {
  write("state", activity !== "idle" ? "learning…" : rounds ? `up to date · ${backbone?.split(/[/\\]/).pop() ?? "HOG"}` : "");
  byId("state").classList.toggle("busy", activity !== "idle");
  write("notice", notice);
  byId("notice").hidden = !notice;
  byId("score").hidden = !curve.length;
  byId("curve").toggleAttribute("hidden", curve.length < 2);
  if (!curve.length) return write("verdict", "It learns while you mark. Its score shows once three images or areas are finished.");
  const [objects, ap50] = curve.at(-1);
  const points = curve.map(([count, score]) => [(236 * (count - curve[0][0])) / (objects - curve[0][0] || 1), 58 - 54 * score]);
  write("ap50", ap50.toFixed(2));
  byId("curve").firstChild.setAttribute("points", points.join(" "));
  ["cx", "cy"].forEach((name, i) => byId("curve").lastChild.setAttribute(name, points.at(-1)[i]));
  const trend = levelled_off ? "More labels have stopped helping: it was as good with half of them." : "More labels are likely to help.";
  write("verdict", `From ${counted(objects, "object")}. ${trend}`);
}

async function showSelection(shape) {
  const suggested = shape?.kind === "suggestion";
  byId("selection").hidden = !shape;
  if (!shape) return;
  const name = shape.kind === "finished" ? "A finished area" : state.status.classes[shape.label];
  write("selected", suggested ? `Suggested: ${name}, ${Math.round(100 * shape.score)}%` : name);
  write("remove-text", suggested ? "Reject" : "Delete");
  byId("selection").querySelector("[data-command=accept]").hidden = !suggested;
  if (!isStale("supports", state.image.number, shape.id)) return;
  byId("supports").replaceChildren();
  byId("because").hidden = true;
  const supports = suggested ? await ask(`images/${state.image.number}/supports?box=${shape.box}`).catch(() => []) : [];
  if (state.selected !== shape.id) return delete shownFor.supports;
  const entry = ({ number, name, box }) =>
    make("button", { title: name, onclick: () => open(number) },
      make("img", { alt: name, src: `images/${number}/contrast/${contrast()}/thumbnail?box=${box}` }));
  byId("supports").replaceChildren(...supports.map(entry));
  byId("because").hidden = !supports.length;
}

function show() {
  const { image, status } = state;
  const problem = state.failure || state.message || image?.failure || "";
  write("alert", problem);
  byId("alert").hidden = !problem;
  write("saved", !state.unsaved ? "Saved" : state.failure ? "Not saved" : "Saving…");
  byId("saved").classList.toggle("failed", Boolean(state.unsaved && state.failure));
  if (!image || !status) return;
  for (const button of buttons) {
    const command = commands[button.dataset.command];
    button.disabled = !isEnabled(command);
    if (command.pressed) button.ariaPressed = command.pressed();
    if (command === commands.reopen) button.hidden = button.disabled;
  }
  const [count, objects] = [suggestions().length, Object.values(image.marks).filter(isObject)];
  const finishing = count ? `Accept ${count} and finish` : objects.length ? "Finish image" : "Finish as empty";
  write("finish-text", image.finished || !image.size ? "Next image" : finishing);
  write("name", image.name);
  write("hint", hint(state));
  write("done", `${status.finished} of ${status.images} finished`);
  Object.assign(byId("progress"), { max: status.images, value: status.finished });
  byId("finished").hidden = !image.finished;
  byId("dots").hidden = state.tool !== "dot" && !objects.some(({ kind }) => kind === "dot");
  if (isStale("dots", status.dot_size)) byId("dot-size").value = Math.round(status.dot_size);
  byId("threshold").value = 100 - 100 * state.threshold;
  document.title = `${image.name} · Partwise`;
  showClasses(status);
  showModel(status);
  showSelection(selectedShape());
}

for (const button of buttons) {
  const command = commands[button.dataset.command];
  button.title = `${command.text} (${command.key})`;
  if (button.id !== "name" && !button.ariaLabel && command !== commands.leave) button.append(make("kbd", {}, command.key));
  // Or the next Enter would press the button again.
  button.addEventListener("click", ({ detail }) => (detail && byId("canvas").focus(), run(command)));
}
byId("keys").append(
  ...Object.values(commands).map(({ key, text }) => make("div", {}, make("dt", {}, make("kbd", {}, key)), make("dd", {}, text))),
);
byId("threshold").addEventListener("input", ({ target }) => changed({ threshold: 1 - target.value / 100 }));
byId("threshold").addEventListener("pointerup", () => byId("canvas").focus());
byId("dot-size").addEventListener("change", ({ target }) => editSettings({ dot_size: Number(target.value) }));
onChange(show);
