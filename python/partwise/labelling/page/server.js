// Talking to the server. Edits show at once, and are sent in order until each is saved.
import { changed, state, tell } from "./state.js";
import { inView } from "./view.js";

const POLL_MS = 200;
const RETRY_MS = 1000;
const GONE = "The server does not answer. If it has stopped, run partwise label again, and open its new address.";

export class Refusal extends Error {}

export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body === undefined ? {} : post).catch(() => null);
  if (!response || response.status === 403) throw new Error(GONE);
  const answer = await response.json().catch(() => ({ error: GONE }));
  if (response.ok && !answer.error) return answer;
  throw new (response.status < 500 && !response.ok ? Refusal : Error)(answer.error);
}

const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
const queue = [];
let sent = 0;

export function applyTo(image, edit) {
  for (const [id, mark] of Object.entries(edit.marks ?? {})) {
    if (mark) image.marks[id] = mark;
    else delete image.marks[id];
  }
  image.finished = edit.finished ?? image.finished;
}

// Resolves once the edit is on disk, or has been refused.
export function send(path, edit) {
  return new Promise((done) => {
    sent += 1;
    if (queue.push({ path, edit, done }) === 1) drain();
    changed({ unsaved: queue.length });
  });
}

export const allSaved = async () => {
  while (queue.length) await pause(20);
};

async function drain() {
  while (queue.length) {
    const { path, edit, done } = queue[0];
    let answer = null;
    try {
      answer = await ask(path, edit);
    } catch (error) {
      if (!(error instanceof Refusal)) {
        changed({ failure: `Not saved yet, and trying again. ${error.message}` });
        await pause(RETRY_MS);
        continue;
      }
      tell(`Not saved: ${error.message}`);
      if (state.image) state.image.stamp = null;
    }
    queue.shift();
    if (answer?.classes) state.status = answer;
    else if (answer && !queue.length) refresh(answer);
    changed({ unsaved: queue.length, failure: "" });
    done(answer);
  }
}

// Suggestions must not change under the user's hand, so a selected one holds them all.
function refresh(image) {
  const held = state.draft || state.image?.suggestions.some((one) => one.id === state.selected);
  if (image.number === state.image?.number && !held) state.image = image;
}

export async function fetchImage(number) {
  const path = `images/${number}`;
  const waiting = [...queue];
  const image = await ask(path);
  for (const one of [...waiting, ...queue]) if (one.path === path) applyTo(image, one.edit);
  return image;
}

// Follows the model, and edits from other tabs.
export async function follow(hasEnded) {
  while (!hasEnded()) {
    const [before, shown] = [sent, state.image];
    try {
      // Of a huge image, only what is in view is searched.
      const place = shown?.huge ? `?box=${inView().map(Math.round)}` : "";
      const status = await ask(shown?.size ? `images/${shown.number}/status${place}` : "status");
      const isQuiet = () => before === sent && !queue.length && shown === state.image;
      if (isQuiet() && shown?.size && status.stamp !== shown.stamp && !state.draft) {
        const image = await fetchImage(shown.number);
        if (isQuiet()) refresh(image);
      }
      const isNew = shown !== state.image || state.failure || JSON.stringify(status) !== JSON.stringify(state.status);
      if (isNew && before === sent && !queue.length) changed({ status, failure: "" });
    } catch (error) {
      if (!queue.length && !hasEnded()) changed({ failure: error.message });
    }
    await pause(POLL_MS);
  }
}
