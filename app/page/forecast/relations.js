// A heat map of the series that each series leaned on.

import { card, fill, html, remark, table } from "../dom.js";
import { percent } from "../format.js";
import { load } from "../loading.js";

const TITLE = "What each series leaned on";
const FEW_SERIES = 6, MOST_SERIES = 24;

export function relationsCard({ series, targets }, explain) {
  const region = html("div", { class: "stack" });
  let leans = null;
  let chosen = [];
  const view = () => (series.length <= MOST_SERIES ? heatMap(leans, targets, series) : partMap(leans, chosen));

  load(region, "Reading the model's weights…", async () => {
    const answer = await explain().catch((error) => {
      // The same readings were just forecast, so this is a baseline saying that it has no relations.
      if (error.status !== 422) throw error;
      return { refusal: error.message };
    });
    if (answer.refusal) return remark(`There are no relations to show: ${answer.refusal}.`);
    leans = new Map(Object.entries(answer.leaned_on));
    return view();
  });

  function show(names) {
    chosen = names;
    if (leans) fill(region, view());
  }

  return { element: card(TITLE, region), show };
}

// Hundreds of series do not fit: the rows are the chosen ones, and the columns those they leaned on most.
function partMap(leans, chosen) {
  if (!chosen.length) return remark("Choose a series above to see what it leaned on.");
  const byRank = chosen.flatMap((name) => [...leans.get(name).entries()]).sort(([a], [b]) => a - b);
  const columns = new Set(byRank.map(([, lean]) => lean.series));
  return heatMap(leans, chosen, [...columns].slice(0, MOST_SERIES));
}

function heatMap(leans, rows, columns) {
  const strongest = Math.max(0, ...rows.map((name) => leans.get(name)[0]?.weight ?? 0));
  if (!strongest) return remark("For this window the model leaned on no other series.");

  function cell(name, other) {
    const weight = leans.get(name).find((lean) => lean.series === other)?.weight;
    if (!weight) return html("td", {});
    const title = `${name} leaned on ${other}: ${percent(weight)}`;
    const element = html("td", { title }, (100 * weight).toFixed(strongest < 0.1 ? 1 : 0));
    element.style.setProperty("--heat", weight / strongest);
    return element;
  }

  const label = (name) => html("span", { title: name }, name);
  const body = rows.map((name) => [label(name), ...columns.map((other) => cell(name, other))]);
  return [
    remark(
      "A row shows how its series shared its weight among the others, in percent, for up to ten of the strongest. " +
        "It tells what the model used for this window, not what causes what.",
    ),
    table(TITLE, ["", ...columns.map(label)], body, columns.length > FEW_SERIES ? "heat" : "heat few"),
  ];
}
