// What the server had to repair in the readings.

import { html } from "../dom.js";
import { count, listed } from "../format.js";
import { inPageWords } from "./wording.js";

export function notesList({ notes = [], filled = {}, series, forecast }, options) {
  const absent = new Set(series.filter((_, column) => forecast.every((row) => row[column] == null)));
  const gaps = Object.entries(filled).filter(([name]) => !absent.has(name));
  const total = gaps.reduce((sum, [, amount]) => sum + amount, 0);
  const places = listed(gaps.map(([name, amount]) => `${amount} in ${name}`));
  const lines = [
    ...notes.map((note) => inPageWords(note, options)),
    total && `Filled ${count(total, "missing reading")}: ${places}.`,
    absent.size && `No readings in the window, and so no forecast: ${listed([...absent])}.`,
  ];
  const items = lines.filter(Boolean).map((line) => html("li", {}, line));
  return items.length ? html("ul", { class: "notes", "aria-label": "Notes" }, items) : null;
}
