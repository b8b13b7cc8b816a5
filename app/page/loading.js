// Fill a part of the page with content that takes time.

import { button, fill, html } from "./dom.js";

const running = new WeakMap();

// Only the latest call for a region counts, so a slow reply never covers a newer choice.
// Where trying again cannot help, an error brings its own `action`.
export async function load(region, waiting, produce) {
  running.get(region)?.abort();
  const controller = new AbortController();
  running.set(region, controller);
  fill(region, html("p", { class: "quiet waiting", role: "status" }, waiting));
  let content;
  try {
    content = await produce(controller.signal);
  } catch (error) {
    content = problem(error.message, error.action ?? button("Try again", () => load(region, waiting, produce)));
  }
  if (!controller.signal.aborted) fill(region, content);
}

export const problem = (message, action) =>
  html("div", { class: "problem row" }, html("p", { role: "alert" }, sentence(message)), action);

// The server's messages start in lower case and put commands between backticks.
export function sentence(message) {
  const parts = (message.charAt(0).toUpperCase() + message.slice(1)).split(/`([^`]+)`/);
  return parts.map((part, place) => (place % 2 ? html("code", {}, part) : part));
}
