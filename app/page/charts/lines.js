// A chart of lines and bands over equally spaced rows. A pointer or the arrow keys read off a row.

import { fill, html, remark, svg } from "../dom.js";
import { valueTicks } from "./ticks.js";

const TOP = 8, RIGHT = 14, BOTTOM = 24, CHARACTER = 7.5, TICK_ROOM = 80;

// `lines` are `{kind, values}` and `bands` are `{kind, low, high}`, where null leaves a gap.
// A line with `mayOverflow` has no say in the axis.
// `ticks(most)` marks the rows, `describe(row)` puts one in words, and `divider` is a row to rule off.
export function lineChart({ label, height, lines, bands = [], ticks, describe, divider, fromZero, firstRead = 0 }) {
  const rows = Math.max(...lines.map((line) => line.values.length));
  const fitted = lines.filter((line) => !line.mayOverflow);
  const columns = [...fitted.map((line) => line.values), ...bands.flatMap((band) => [band.low, band.high])];
  const values = columns.flat().filter((value) => value != null);
  if (!values.length) return remark("There are no values to draw.");
  const lowest = values.reduce((a, b) => Math.min(a, b), fromZero ? 0 : Infinity);
  const levels = valueTicks(lowest, values.reduce((a, b) => Math.max(a, b)), height / 36);
  const left = 12 + CHARACTER * Math.max(...levels.map((level) => level.label.length));
  const floor = height - BOTTOM;
  let width = 0;
  let read = firstRead;

  const x = (row) => left + (width - left - RIGHT) * (rows > 1 ? row / (rows - 1) : 0.5);
  const y = (value) => floor - ((floor - TOP) * (value - levels[0].at)) / (levels.at(-1).at - levels[0].at);
  const points = (column, run) => run.map((row) => `${x(row).toFixed(1)},${y(column[row]).toFixed(1)}`);
  const upright = (row, kind) => svg("line", { class: kind, x1: x(row), x2: x(row), y1: TOP, y2: floor });

  const cursor = svg("g", {});
  const readout = html("p", { class: "readout" }, describe(read));
  const picture = svg("svg", { height, role: "img", tabindex: 0, "aria-label": `${label}. Arrow keys read values.` });

  function draw() {
    const marks = ticks(Math.max(2, Math.floor((width - left) / TICK_ROOM)));
    fill(
      picture,
      levels.map(({ at, label }) => [
        svg("line", { class: "grid", x1: left, x2: width - RIGHT, y1: y(at), y2: y(at) }),
        svg("text", { x: left - 8, y: y(at) + 4, "text-anchor": "end" }, label),
      ]),
      marks.map(({ at, label }) => {
        const centre = Math.min(x(at), width - (CHARACTER * label.length) / 2);
        return [
          svg("line", { class: "grid", x1: x(at), x2: x(at), y1: floor, y2: floor + 5 }),
          svg("text", { x: centre, y: height - 5, "text-anchor": "middle" }, label),
        ];
      }),
      divider != null && upright(divider, "divider"),
      bands.map(({ kind, low, high }) => {
        const outlines = runs(low).map((run) => `M${[...points(low, run), ...points(high, run).reverse()].join("L")}Z`);
        return svg("path", { class: `band ${kind}`, d: outlines.join("") });
      }),
      // The first line matters most, so it is drawn last.
      lines.toReversed().map(({ kind, values }) =>
        runs(values).map((run) =>
          run.length > 1
            ? svg("path", { class: `line ${kind}`, d: `M${points(values, run).join("L")}` })
            : dot(kind, values, run[0], 2.5),
        ),
      ),
      fill(cursor),
    );
  }

  const dot = (kind, values, row, r) => svg("circle", { class: `dot ${kind}`, cx: x(row), cy: y(values[row]), r });

  function readRow(row) {
    read = Math.max(0, Math.min(rows - 1, row));
    const dots = lines.map(({ kind, values }) => values[read] != null && dot(kind, values, read, 3.5));
    fill(cursor, upright(read, "cursor"), dots);
    fill(readout, describe(read));
  }

  picture.onpointermove = picture.onpointerdown = (event) => {
    const across = event.clientX - picture.getBoundingClientRect().left - left;
    readRow(Math.round((across / (width - left - RIGHT)) * (rows - 1)));
  };
  picture.onfocus = () => {
    readout.ariaLive = "polite";
    readRow(read);
  };
  picture.onkeydown = (event) => {
    const row = { ArrowLeft: read - 1, ArrowRight: read + 1, Home: 0, End: rows - 1 }[event.key];
    if (row === undefined || event.altKey) return;
    event.preventDefault();
    readRow(row);
  };

  const chart = html("div", { class: "chart" }, picture, readout);
  // Drawn at its real width rather than scaled, so that text is as legible on a phone.
  new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || contentRect.width === width) return;
    width = contentRect.width;
    draw();
  }).observe(chart);
  return chart;
}

// The stretches of rows that have a value.
function runs(values) {
  const found = [];
  values.forEach((value, row) => {
    if (value == null) return;
    if (values[row - 1] == null) found.push([]);
    found.at(-1).push(row);
  });
  return found;
}
