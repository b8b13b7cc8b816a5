// The forecast as a CSV file, laid out as `forecastd predict` writes it.

import { button, html } from "../dom.js";

// A spreadsheet runs such text as a formula unless an apostrophe comes first. The server's writer has the same rule.
const FORMULA = /^'*(\s*[=+\-@]|[\t\r])/;
// Without it, Excel reads UTF-8 as a local code page.
const BYTE_ORDER_MARK = "\uFEFF";

export const downloadButton = (answer) =>
  button("Download CSV", () => {
    const url = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, csv(answer)], { type: "text/csv" }));
    html("a", { href: url, download: `${answer.model}-${answer.version}-forecast.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  });

function csv({ series, timestamps, forecast, quantiles }) {
  const levels = Object.keys(quantiles);
  const taken = new Set(series);
  const unique = (label) => (taken.has(label) ? unique(`${label}_`) : (taken.add(label), label));
  const first = unique(timestamps ? "timestamp" : "step");
  const bounds = levels.flatMap((level) => series.map((name) => unique(`${name} q${level}`)));
  const rows = forecast.map((points, step) => [
    timestamps?.[step] ?? step + 1,
    ...points,
    ...levels.flatMap((level) => quantiles[level][step]),
  ]);
  const header = [first, ...series, ...bounds];
  return [header, ...rows].map((row) => `${row.map(cell).join(",")}\n`).join("");
}

function cell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = (FORMULA.test(value) ? `'${value}` : value).replaceAll("\r", "\n");
  return /[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
