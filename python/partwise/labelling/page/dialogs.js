// Where the user types or reads: a class's name, the list of images, the keys, and leaving.
import { editSettings, open } from "./editing.js";
import { byId, make, write } from "./elements.js";
import { allSaved, ask } from "./server.js";
import { changed, state } from "./state.js";

const LISTED = 300;
const field = byId("class-name");
let renaming = null;

export function askName(label) {
  field.focus();
  renaming = label;
  field.value = state.status.classes[label] ?? "";
  field.select();
}

field.addEventListener("blur", () => ([field.value, renaming] = ["", null]));
field.addEventListener("keydown", async (event) => {
  if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
  const { classes, counts } = state.status;
  // The first name takes the place of the default class, while that has no boxes.
  const label = renaming ?? (String(classes) === "object" && !counts[0] ? 0 : null);
  const name = event.key === "Enter" && field.value.trim();
  byId("canvas").focus();
  event.stopPropagation();
  const status = name && (await editSettings(label === null ? { name } : { name, label }));
  if (status) changed({ label: status.classes.indexOf(name) });
});

export async function showImages() {
  const { names, finished } = await ask("images");
  const entry = (number) =>
    make("li", {}, make("button", { onclick: () => (byId("images").close(), open(number)) },
      make("b", {}, names[number]), make("small", {}, finished[number] ? "finished" : "")));
  const filter = Object.assign(byId("filter"), { value: "" });
  filter.oninput = () => {
    const numbers = [...names.keys()].filter((n) => names[n].toLowerCase().includes(filter.value.toLowerCase()));
    byId("listing").replaceChildren(...numbers.slice(0, LISTED).map(entry));
  };
  filter.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
    byId("listing").querySelector("button")?.click();
  };
  filter.oninput();
  byId("images").showModal();
}

export const showHelp = () => byId("help").showModal();

let ended = false;
export const hasEnded = () => ended;

export async function leave() {
  await allSaved();
  const { file } = await ask("leave", {});
  ended = true;
  write("file", file ?? "");
  byId("kept").hidden = !file;
  changed({ failure: "" });
  byId("ended").showModal();
}

byId("ended").addEventListener("close", () => byId("ended").showModal());
for (const dialog of [byId("help"), byId("images")]) {
  dialog.addEventListener("close", () => byId("canvas").focus());
  dialog.addEventListener("click", ({ target, offsetX, offsetY }) => {
    const outside = offsetX < 0 || offsetY < 0 || offsetX > dialog.offsetWidth || offsetY > dialog.offsetHeight;
    if (target === dialog && outside) dialog.close();
  });
}
