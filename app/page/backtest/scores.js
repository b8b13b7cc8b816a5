// The scores that a backtest may hold, and which of them the user is looking at.

export const SCORES = {
  rse: {
    name: "RSE",
    title: "relative error",
    meaning: "RSE is the size of the errors divided by the spread of the readings. Lower is better.",
  },
  mae: {
    name: "MAE",
    title: "mean absolute error",
    meaning: "MAE is the mean size of the errors, in the units of your readings. Lower is better.",
  },
  mase: {
    name: "MASE",
    title: "scaled error",
    meaning: "MASE puts each series' errors on its own scale, so that small series count too. Lower is better.",
  },
  wape: {
    name: "WAPE",
    title: "error as a share",
    meaning: "WAPE is the total size of the errors divided by the total size of the readings. Lower is better.",
  },
  sql: {
    name: "SQL",
    title: "scaled quantile loss",
    meaning: "The scaled quantile loss judges the intervals, with each series on its own scale. Lower is better.",
  },
  corr: {
    name: "CORR",
    title: "correlation",
    meaning: "CORR is how closely forecasts rise and fall with the readings, up to 1. Higher is better.",
    higherIsBetter: true,
  },
};

// Kept for the tab, so that it holds for every model and version.
const STORED = "forecastd-score";

export const chosenScore = () => sessionStorage.getItem(STORED) ?? "rse";

export const chooseScore = (score) => sessionStorage.setItem(STORED, score);

// The mean over the steps that were scored.
export function meanOf(method, score) {
  const values = (method.scores[score] ?? []).filter((value) => value != null);
  return values.length ? values.reduce((a, b) => a + b) / values.length : null;
}
