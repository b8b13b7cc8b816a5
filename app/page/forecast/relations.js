// A heat map of the series that each series leaned on.

import { card, fill, html, remark, table } from "../dom.js";
import { percent } from "../format.js";
import { load } from "../loading.js";

const TITLE = "What each series leaned on";
const FEW_SERIES = 6, MOST_SERIES = 24;
const NO_LEANS = "For this window the model leaned on no other series.";
const MEANING =
  "A row shows how its series shared its weight among the others, in percent, for up to ten of the strongest. " +
  "It tells what the model used for this window, not what causes what.";

export function relationsCard(explain) {
  const region = html("div", { class: "stack" });
  let leans = null;
  let chosen = [];

  function view() {
    const columns = new Set([...leans.keys(), ...[...leans.values()].flat().map((lean) => lean.series)]);
    return columns.size <= MOST_SERIES ? heatMap(leans, [...leans.keys()], [...columns]) : strongestOf(leans, chosen);
  }

  load(region, "Reading the model's weights…", async () => {
    const answer = await explain().catch((error) => {
      // The same readings were just forecast, so this is a baseline saying that it has no relations.
      if (error.status !== 422) throw error;
      return { refusal: error.message };
    });
    if (answer.refusal) return remark(`There are no relations to show: ${answer.refusal}.`);
    leans = new Map(answer.series.map((name) => [name, answer.leaned_on[name]]));
    return view();
  });

  function show(names) {
    chosen = names;
    if (leans) fill(region, view());
  }

  return { element: card(TITLE, region), show };
}

// Among hundreds of series, two seldom lean on the same ones. So each chosen series gets a list of its own.
function strongestOf(leans, chosen) {
  if (!chosen.length) return remark("Choose a series above to see what it leaned on.");
  const strongest = strongestWeight(leans, chosen);
  if (!strongest) return remark(NO_LEANS);
  const item = ({ series, weight }) =>
    heated(html("li", {}, series, ": ", html("b", {}, percent(weight))), weight / strongest);
  const list = (name) =>
    html("ul", { class: "leans", "aria-label": `${name} leaned on` }, (leans.get(name) ?? []).map(item));
  return [remark(MEANING), chosen.map((name) => html("div", {}, html("h3", {}, name), list(name)))];
}

function heatMap(leans, rows, columns) {
  const strongest = strongestWeight(leans, rows);
  if (!strongest) return remark(NO_LEANS);

  function cell(name, other) {
    const weight = leans.get(name).find((lean) => lean.series === other)?.weight;
    if (!weight) return html("td", {});
    const title = `${name} leaned on ${other}: ${percent(weight)}`;
    return heated(html("td", { title }, (100 * weight).toFixed(strongest < 0.1 ? 1 : 0)), weight / strongest);
  }

  const label = (name) => html("span", { title: name }, name);
  const body = rows.map((name) => [label(name), ...columns.map((other) => cell(name, other))]);
  return [
    remark(MEANING),
    table(TITLE, ["", ...columns.map(label)], body, columns.length > FEW_SERIES ? "heat" : "heat few"),
  ];
}

const strongestWeight = (leans, names) => Math.max(0, ...names.map((name) => leans.get(name)?.[0]?.weight ?? 0));

function heated(element, heat) {
  element.style.setProperty("--heat", heat);
  return element;
}
