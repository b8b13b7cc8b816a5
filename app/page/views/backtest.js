// How a version did on the rows held back from training, beside the baselines and other versions.

import { otherVersions } from "../backtest/others.js";
import { SCORES, chooseScore, chosenScore, meanOf } from "../backtest/scores.js";
import { stepChart } from "../charts/steps.js";
import { card, fill, html, remark, table } from "../dom.js";
import { count, figure, listed, percent } from "../format.js";

// A baseline whose worst step is more than this many times the versions' worst would flatten their lines.
const FAR = 1.5;
const NO_BACKTEST = "A pretrained model has met none of your readings. To score it on a file, run forecastd evaluate.";

export async function backtestView(manifest, signal, model) {
  if (manifest.source) return card("No backtest", remark(NO_BACKTEST));
  const own = { kind: "model", name: `version ${manifest.version}`, scores: manifest.backtest.model };
  const baselines = Object.entries(manifest.backtest)
    .filter(([kind]) => kind !== "model")
    .map(([kind, scores]) => ({ kind, name: kind.replaceAll("_", " "), scores }));
  const others = await otherVersions(manifest, model, signal, () => draw());
  const stored = Object.keys(SCORES).filter((score) => own.scores[score]);
  const options = stored.map((score) => new Option(`${SCORES[score].name}: ${SCORES[score].title}`, score));
  const menu = html("select", { id: "score" }, options);
  const [title, summary] = [html("h2", {}), html("p", {})];
  const [chart, means] = [html("div", { class: "stack" }), html("div", { class: "stack" })];

  function draw() {
    const wanted = chosenScore();
    const score = (menu.value = stored.includes(wanted) ? wanted : stored[0]);
    const { name, meaning } = SCORES[score];
    const versions = [own, ...others.chosen()];
    const best = bestOf(baselines, score);
    const lacking = `Version ${manifest.version} has no ${SCORES[wanted].name}, so ${name} is shown. `;
    fill(title, `${name} by step ahead`);
    fill(summary, score !== wanted && lacking, verdict(own, best, score));
    fill(chart, scoreChart(versions, baselines, best, score), remark(meaning), others.remarks(score));
    fill(means, meansTable([...versions, ...baselines], stored));
  }

  menu.onchange = () => {
    chooseScore(menu.value);
    draw();
  };
  draw();
  const field = html("div", { class: "field" }, html("label", { for: "score" }, "Score"), menu);
  const controls = html("div", { class: "row apart" }, field, others.element);
  const coverage = meanOf(own, "coverage");
  return [
    html("section", { class: "card stack" }, title, summary, controls, chart),
    card(
      "Mean over steps",
      means,
      remark(
        `Scored on the last ${count(manifest.data.split[2], "row")} of the training file, held back for this test.`,
        coverage != null && ` The 80% interval held ${percent(coverage)} of those readings.`,
      ),
    ),
  ];
}

function scoreChart(versions, baselines, best, score) {
  const worst = (method) => Math.max(0, ...(method.scores[score] ?? []));
  const limit = FAR * Math.max(...versions.map(worst));
  const far = SCORES[score].higherIsBetter ? [] : baselines.filter((each) => each !== best && worst(each) > limit);
  const lines = [...versions, ...baselines]
    .filter((method) => method.scores[score])
    .map((method) => ({ ...method, values: method.scores[score], mayOverflow: far.includes(method) }));
  const names = listed(far.map((method) => method.name));
  return [
    stepChart(`${SCORES[score].name} by step ahead`, lines),
    names && remark(`The axis is not stretched to fit ${names}.`),
  ];
}

function meansTable(methods, scores) {
  const rows = methods.map((method) => [method.name, ...scores.map((score) => figure(meanOf(method, score)))]);
  return table("Backtest scores", ["Method", ...scores.map((score) => SCORES[score].name)], rows);
}

function bestOf(methods, score) {
  const scored = methods.filter((method) => meanOf(method, score) != null);
  return scored.sort((a, b) => meanOf(a, score) - meanOf(b, score)).at(SCORES[score].higherIsBetter ? -1 : 0);
}

function verdict(own, best, score) {
  const { name, higherIsBetter } = SCORES[score];
  const [mine, theirs] = [meanOf(own, score), best && meanOf(best, score)];
  if (mine == null || !theirs) return `There is no baseline to compare with by ${name}.`;
  const gain = (higherIsBetter ? mine - theirs : theirs - mine) / Math.abs(theirs);
  const standing = `${percent(Math.abs(gain))} ${gain > 0 ? "better" : "worse"} than`;
  const level = Math.abs(gain) < 0.0005;
  return `By mean ${name}, ${own.name} is ${level ? "level with" : standing} the best baseline, ${best.name}.`;
}
