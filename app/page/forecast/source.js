// Where readings come from: a file that is dropped or chosen, or a demo model's sample.

import { button, html, remark } from "../dom.js";
import { count, listed } from "../format.js";

export const SAMPLE = Symbol("sample");

export function askForFile(choose) {
  const input = document.getElementById("file");
  input.onchange = () => {
    if (input.files.length) choose(input.files[0]);
    // Otherwise the same file, once corrected, could not be chosen again.
    input.value = "";
  };
  input.click();
}

// The whole page takes a drop, whichever view it shows.
export function onFileDropped(choose) {
  const highlight = (on) => document.body.classList.toggle("dragging", on);
  document.ondragover = (event) => {
    if (highlight(event.dataTransfer.types.includes("Files"))) event.preventDefault();
  };
  document.ondragleave = () => highlight(false);
  document.ondrop = (event) => {
    highlight(false);
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    choose(event.dataTransfer.files[0]);
  };
}

export function sourceCard(manifest, options, choose) {
  return html(
    "section",
    { class: "card stack drop" },
    html(
      "div",
      { class: "row apart" },
      html("div", { class: "grow" }, html("h2", {}, "Drop a CSV, Parquet or Excel file here"), remark(needs(manifest))),
      html(
        "div",
        { class: "row" },
        manifest.demo && button("Try the sample", () => choose(SAMPLE), { class: "primary" }),
        button("Choose a file", () => askForFile(choose), { class: !manifest.demo && "primary" }),
      ),
    ),
    options,
  );
}

function needs({ window, horizon, series, known, holidays, source, any_series: anySeries }) {
  if (source) return "This model is pretrained, so any series, step and length will do.";
  const times = holidays ? ", with their times" : "";
  const coming = ` End it with ${count(horizon, "row")} that hold only the coming values of ${listed(known)}.`;
  const amount = anySeries ? "It does best with" : "It needs at least";
  const rows = `${amount} ${count(window, "row")} of the series ${listed(series, 3)}${times}.`;
  return known.length ? rows + coming : rows;
}
