// How a version did on the rows held back from training, beside the baselines.

import { stepChart } from "../charts/steps.js";
import { card, fill, html, remark, table } from "../dom.js";
import { count, figure, percent } from "../format.js";

const METHODS = { model: "this model", ridge: "ridge", seasonal_naive: "seasonal naive", naive: "naive" };
const METRICS = {
  rse: "RSE: relative error",
  mae: "MAE: mean absolute error",
  corr: "CORR: higher is better",
};

export function backtestView({ backtest, data }) {
  const methods = Object.keys(METHODS).filter((method) => backtest[method]);
  const chart = html("div", { class: "stack" });
  const options = Object.entries(METRICS).map(([metric, meaning]) => new Option(meaning, metric));
  const menu = html("select", { "aria-label": "Score", onchange: draw }, options);

  function draw() {
    const lines = methods.map((kind) => ({ kind, name: METHODS[kind], values: backtest[kind][menu.value] }));
    fill(chart, stepChart(`${menu.value.toUpperCase()} by step ahead`, lines));
  }

  draw();
  const rows = methods.map((method) => [
    METHODS[method],
    ...Object.keys(METRICS).map((metric) => figure(mean(backtest[method][metric]))),
  ]);
  const coverage = mean(backtest.model.coverage ?? []);
  return [
    card("Error by step ahead", html("p", {}, verdict(backtest, methods)), menu, chart),
    card(
      "Mean over steps",
      table("Backtest scores", ["Method", "RSE", "MAE", "CORR"], rows),
      remark(
        `Scored on the last ${count(data.split[2], "row")} of the training file, which took no part in fitting.`,
        coverage != null && ` The 80% interval held ${percent(coverage)} of those readings.`,
      ),
    ),
  ];
}

function verdict(backtest, methods) {
  const rse = (method) => mean(backtest[method].rse);
  const [best] = methods.filter((method) => method !== "model" && rse(method) != null).sort((a, b) => rse(a) - rse(b));
  if (rse("model") == null || !best || !rse(best)) return "The test rows allow no comparison with the baselines.";
  const gain = 1 - rse("model") / rse(best);
  const rival = `the best baseline, ${METHODS[best]}`;
  if (Math.abs(gain) < 0.0005) return `By mean RSE, this model is level with ${rival}.`;
  return `By mean RSE, this model is ${percent(Math.abs(gain))} ${gain > 0 ? "better" : "worse"} than ${rival}.`;
}

function mean(values) {
  const scored = values.filter((value) => value != null);
  return scored.length ? scored.reduce((a, b) => a + b) / scored.length : null;
}
