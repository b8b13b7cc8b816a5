// How forecasts for named streams turned out, beside what the backtest promised.

import { address, getJson } from "../api.js";
import { stepChart } from "../charts/steps.js";
import { button, card, fill, html, remark, table } from "../dom.js";
import { count, figure, moment, percent, seriesCount } from "../format.js";
import { load, sentence } from "../loading.js";
import { link } from "../route.js";

const SERIES_SHOWN = 20;
const COLUMNS = ["Skill", "MAE", "Coverage", "Bias", "Scored"];
const HOW_TO_SCORE =
  "send `stream`, a name for your feed, with `timestamps` or `end` in each forecast request. " +
  "Later readings of that stream then score the earlier forecasts.";
const WITHOUT_REDIS = "Scores from before then are gone. To keep them through a restart, serve with `--redis-url`.";

export function liveView(manifest) {
  const region = html("div", { class: "stack" });
  const refresh = () =>
    load(region, "Loading the scores…", async (signal) =>
      report(manifest, await getJson(address(["models", manifest.name, "accuracy"]), signal)),
    );
  refresh();
  return [region, button("Refresh", refresh)];
}

function report({ name, version }, { days, since, versions }) {
  const scored = versions.filter((entry) => entry.scored);
  const own = scored.find((entry) => entry.version === version);
  const others = scored.some((entry) => entry !== own) && byVersion(name, scored);
  const period = since ? "since the server started" : `in the last ${days} days`;
  const forgotten = since && remark(sentence(`it started at ${moment(since)}. ${WITHOUT_REDIS}`));
  if (!own) return [card(`Nothing scored ${period}`, forgotten, html("p", {}, sentence(HOW_TO_SCORE))), others];
  const lines = [
    { kind: "model", name: "live", values: own.by_step.map((step) => step.mae) },
    { kind: "promised", name: "backtest", values: own.backtest.mae_by_step },
  ].filter((line) => line.values.length);
  return [
    card(`${count(own.scored, "forecast value")} scored ${period}`, totals(own), unscored(own), forgotten),
    anomalies(own),
    card("MAE by step ahead", stepChart("Live and backtest MAE by step ahead", lines)),
    bySeries(own.by_series),
    others,
  ];
}

function totals({ mae, skill, coverage, bias, backtest }) {
  const promised = (text) => (backtest.mae == null ? "no backtest" : `backtest ${text}`);
  const tile = (title, value, note) =>
    html("div", {}, html("dt", {}, title), html("dd", { class: "large" }, value), html("dd", { class: "quiet" }, note));
  return html(
    "dl",
    { class: "tiles" },
    tile("Mean error (MAE)", figure(mae), promised(figure(backtest.mae))),
    tile("Skill over seasonal naive", percent(skill), promised(percent(backtest.skill))),
    tile("Inside the 80% interval", percent(coverage), promised(percent(backtest.coverage))),
    tile("Bias", figure(bias), "forecast minus reading"),
  );
}

const unscored = ({ wild }) =>
  wild > 0 && remark(`Not scored: ${count(wild, "wild reading")}, such as -999 among ordinary ones.`);

function anomalies({ anomalies: total, recent_anomalies: recent }) {
  if (!total) return card("No anomalies", remark("Each new reading of a stream is checked against its forecast."));
  const rows = recent.map(({ series, stream, timestamp, reading, low, high }) => [
    series,
    stream,
    moment(timestamp),
    figure(reading),
    `${figure(low)} to ${figure(high)}`,
  ]);
  return card(
    count(total, "anomaly", "anomalies"),
    table("Anomalies", ["Series", "Stream", "Time", "Reading", "Expected"], rows),
    rows.length < total && remark(`Showing the newest ${rows.length}.`),
  );
}

function bySeries(entries) {
  const worstFirst = entries.toSorted((a, b) => (a.skill ?? 2) - (b.skill ?? 2));
  const found = html("div", { class: "stack" });
  const search = html("input", { type: "search", placeholder: "Find a series", "aria-label": "Find a series" });

  function list() {
    const matches = worstFirst.filter((entry) => entry.series.toLowerCase().includes(search.value.toLowerCase()));
    const rows = matches.slice(0, SERIES_SHOWN).map((entry) => [entry.series, ...cells(entry)]);
    fill(
      found,
      table("Live accuracy by series", ["Series", ...COLUMNS], rows),
      rows.length < entries.length && remark(`Showing ${rows.length} of ${seriesCount(entries.length)}.`),
    );
  }

  search.oninput = list;
  list();
  return card("By series, lowest skill first", entries.length > SERIES_SHOWN && search, found);
}

function byVersion(model, entries) {
  const opener = (version) => html("a", { href: link({ model, version, view: "live" }) }, `version ${version}`);
  const rows = entries.map((entry) => [opener(entry.version), ...cells(entry)]);
  return card("By version", table("Live accuracy by version", ["Version", ...COLUMNS], rows));
}

const cells = ({ scored, mae, bias, skill, coverage }) => [
  percent(skill),
  figure(mae),
  percent(coverage),
  figure(bias),
  figure(scored),
];
