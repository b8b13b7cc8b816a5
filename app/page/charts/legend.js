// The key to a chart's lines and bands, each of them `{kind, name}`.

import { html, svg } from "../dom.js";

export const legend = (lines, bands = []) =>
  html(
    "ul",
    { class: "legend row" },
    lines.map(({ kind, name }) => entry(name, svg("path", { class: `line ${kind}`, d: "M1,6H23" }))),
    bands.map(({ kind, name }) => entry(name, svg("rect", { class: `band ${kind}`, width: 24, height: 12 }))),
  );

const entry = (name, mark) => html("li", {}, svg("svg", { width: 24, height: 12, "aria-hidden": "true" }, mark), name);
