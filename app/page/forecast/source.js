// Where readings come from: a file that is dropped or chosen, or a demo model's sample.

import { button, html, remark } from "../dom.js";
import { count, listed } from "../format.js";

export const SAMPLE = Symbol("sample");

export function sourceCard(manifest, options, choose) {
  const input = html("input", { type: "file", hidden: true });
  input.onchange = () => {
    if (input.files.length) choose(input.files[0]);
    // Otherwise the same file, once corrected, could not be chosen again.
    input.value = "";
  };
  const zone = html(
    "section",
    { class: "card stack drop" },
    html(
      "div",
      { class: "row apart" },
      html("div", { class: "grow" }, html("h2", {}, "Drop a CSV file of readings here"), remark(needs(manifest))),
      html(
        "div",
        { class: "row" },
        manifest.demo && button("Try the sample", () => choose(SAMPLE), { class: "primary" }),
        button("Choose a file", () => input.click(), { class: !manifest.demo && "primary" }),
      ),
    ),
    input,
    options,
  );
  // The whole page takes a drop, so that a near miss still works.
  document.ondragover = (event) => zone.classList.toggle("over", event.dataTransfer.types.includes("Files"));
  document.ondragleave = () => zone.classList.remove("over");
  document.ondrop = (event) => {
    zone.classList.remove("over");
    if (zone.isConnected && event.dataTransfer.files.length) choose(event.dataTransfer.files[0]);
  };
  return zone;
}

function needs({ window, horizon, series, known, calendar, holidays }) {
  const times = calendar || holidays ? ", with their times" : "";
  const coming = ` End it with ${count(horizon, "row")} that hold only the coming values of ${listed(known)}.`;
  const rows = `It needs at least ${count(window, "row")} of the series ${listed(series, 3)}${times}.`;
  return known.length ? rows + coming : rows;
}
