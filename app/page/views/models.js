// Every model in the store, with its versions and aliases.

import { card, html, remark, table } from "../dom.js";
import { figure } from "../format.js";
import { problem } from "../loading.js";
import { link } from "../route.js";

const COLUMNS = ["Version", "Architecture", "RSE", "MAE", "Series", "Window", "Horizon", "Step", "Trained"];

export const aliasesOf = (model, version) =>
  Object.keys(model.aliases).filter((alias) => model.aliases[alias] === version);

export const modelsView = (models) => models.map(modelCard);

function modelCard(model) {
  const rows = model.versions.map((summary) => [versionCell(model, summary), ...cells(summary)]);
  const fallbacks = Object.entries(model.serving).filter(([alias, version]) => model.aliases[alias] !== version);
  return card(
    model.name,
    model.error && problem(model.error),
    table(`Versions of ${model.name}`, COLUMNS, rows.reverse(), "figures versions"),
    fallbacks.map(([alias, version]) => remark(`Version ${version} is answering for ${alias} in the meantime.`)),
    model.held && remark("Rolled back: new versions are not promoted automatically."),
  );
}

const versionCell = (model, { version }) => [
  html("a", { href: link({ model: model.name, version }) }, `version ${version}`),
  aliasesOf(model, version).map((alias) => [" ", html("span", { class: "badge" }, alias)]),
];

function cells(summary) {
  const across = (kind, text) => [html("td", { colspan: COLUMNS.length - 1, class: `across ${kind}` }, text)];
  if (summary.error) return across("damaged", summary.error);
  if (!summary.architecture) return across("quiet", "not checked yet");
  const { rse, mae } = summary.scores.model ?? {};
  return [
    summary.architecture,
    ...[rse, mae].map(figure),
    summary.series_count ? figure(summary.series_count) : "any",
    ...[summary.window, summary.horizon].map(figure),
    summary.freq ?? "–",
    summary.created.slice(0, 10),
  ];
}
