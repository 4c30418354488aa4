import "./panel.js";
import { hasEnded } from "./dialogs.js";
import { open, openNext } from "./editing.js";
import { ask, follow } from "./server.js";
import { changed, state } from "./state.js";

addEventListener("beforeunload", (event) => state.unsaved && event.preventDefault());

try {
  changed({ status: await ask("status") });
  const number = /^#\d+$/.test(location.hash) ? Number(location.hash.slice(1)) : Infinity;
  await (number < state.status.images ? open(number) : openNext());
} catch (error) {
  changed({ failure: error.message });
}
document.getElementById("canvas").focus();
follow(hasEnded);
