// Scores by step ahead, a line for each method.

import { figure } from "../format.js";
import { legend } from "./legend.js";
import { lineChart } from "./lines.js";
import { stepTicks } from "./ticks.js";

export function stepChart(label, lines) {
  const scores = (row) => lines.map(({ name, values }) => `${name}: ${figure(values[row])}`);
  const steps = Math.max(...lines.map((line) => line.values.length));
  const ticks = (most) => stepTicks(1, steps, most * 2);
  const describe = (row) => [`Step ${row + 1}`, ...scores(row)].join(" · ");
  return [legend(lines), lineChart({ label, height: 280, lines, ticks, describe, fromZero: true })];
}
