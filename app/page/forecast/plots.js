// History, forecast and intervals: a chart for each chosen series.

import { legend } from "../charts/legend.js";
import { lineChart } from "../charts/lines.js";
import { stepTicks, timeTicks } from "../charts/ticks.js";
import { fill, html, remark } from "../dom.js";
import { figure, moment } from "../format.js";

const LINES = [
  { kind: "model", name: "forecast" },
  { kind: "history", name: "readings" },
];
const BANDS = [
  { kind: "inner", name: "50% interval", levels: [0.25, 0.75] },
  { kind: "outer", name: "80% interval", levels: [0.1, 0.9] },
];
export const LEVELS = BANDS.flatMap((band) => band.levels).sort();

export function seriesPlots(answer) {
  const window = answer.history.readings.length;
  // A long window would squeeze the forecast into a sliver.
  const recent = Math.min(window, Math.max(3 * answer.forecast.length, 24));
  const grid = html("div", { class: "plots" });
  const whole = html("input", { type: "checkbox" });

  function show(chosen) {
    whole.onchange = () => show(chosen);
    const figures = chosen.map((name) =>
      html("figure", {}, html("figcaption", {}, name), plot(answer, name, whole.checked ? window : recent)),
    );
    fill(grid, figures.length ? figures : remark("Choose a series to draw."));
  }

  const toggle = recent < window && html("label", { class: "tick" }, whole, `All ${window} rows of the window`);
  return { show, element: [grid, html("div", { class: "row apart" }, legend(LINES, BANDS), toggle)] };
}

function plot(answer, name, past) {
  const place = answer.series.indexOf(name);
  const column = (rows) => rows.map((row) => row[place]);
  if (column(answer.forecast).every((value) => value == null)) return remark("No readings, and so no forecast.");
  const readings = column(answer.history.readings.slice(-past));
  // Starting from the last reading joins the forecast to its history, and gives a single step some width.
  const ahead = (rows) => [...Array(past - 1).fill(null), readings.at(-1), ...column(rows)];
  const forecast = ahead(answer.forecast);
  const bands = BANDS.map(({ kind, levels }) => {
    const [low, high] = levels.map((level) => ahead(answer.quantiles[level]));
    return { kind, low, high };
  });
  const times = answer.timestamps && [...answer.history.timestamps.slice(-past), ...answer.timestamps];

  function describe(row) {
    const when = times ? moment(times[row]) : `Step ${row + 1 - past}`;
    if (row < past) return `${when} · reading ${readings[row] == null ? "missing" : figure(readings[row])}`;
    const { low, high } = bands.at(-1);
    return `${when} · forecast ${figure(forecast[row])} · 80%: ${figure(low[row])} to ${figure(high[row])}`;
  }

  return lineChart({
    label: `Readings and forecast of ${name}`,
    height: 190,
    lines: [forecast, readings].map((values, line) => ({ ...LINES[line], values })),
    bands,
    ticks: (most) => (times ? timeTicks(times, most) : stepTicks(1 - past, forecast.length, 2 * most)),
    describe,
    divider: past - 1,
    firstRead: past,
  });
}
