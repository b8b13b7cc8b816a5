// Show the view that the address names.

import { address, getJson } from "./api.js";
import { button, card, fill, html } from "./dom.js";
import { onFileDropped } from "./forecast/source.js";
import { count, listed, seriesCount } from "./format.js";
import { load, problem, sentence } from "./loading.js";
import { currentRoute, go, link } from "./route.js";
import { backtestView } from "./views/backtest.js";
import { forecastView, useReadings } from "./views/forecast.js";
import { liveView } from "./views/live.js";
import { aliasesOf, modelsView } from "./views/models.js";

const VIEWS = { forecast: forecastView, backtest: backtestView, live: liveView };
const store = document.getElementById("store");
const choice = document.getElementById("choice");
const modelMenu = document.getElementById("model");
const versionMenu = document.getElementById("version");
const tabs = document.getElementById("views");
const region = document.getElementById("view");

const show = () => load(region, "Loading…", currentPage);

// The listing is read at each move, since versions are published while the page is open.
async function currentPage(signal) {
  const { models, error, hint } = await getJson(address(["models"]), signal);
  choice.hidden = tabs.hidden = !models.length;
  fill(store, error && problem(`the store cannot be read: ${error}`));
  if (models.length) return currentView(models, signal);
  const again = button("Look again", show);
  return error ? again : card("No models yet", html("p", {}, sentence(hint), "."), again);
}

async function currentView(models, signal) {
  const route = currentRoute();
  const name = route.model || (models.find((model) => model.serving.default) ?? models[0]).name;
  const model = models.find((each) => each.name === name) ?? { aliases: {}, serving: {}, versions: [] };
  const served = new Map(Object.entries(model.serving)).get(route.version || "default");
  const version = String(served || route.version || model.versions.at(-1)?.version || "default");
  const view = [...Object.keys(VIEWS), "models"].includes(route.view) ? route.view : "forecast";

  fill(modelMenu, models.map((each) => new Option(each.name, each.name))).value = name;
  fill(versionMenu, model.versions.map((summary) => versionOption(model, summary)).reverse()).value = version;
  modelMenu.onchange = () => go({ model: modelMenu.value, view });
  versionMenu.onchange = () => go({ model: name, version: versionMenu.value, view });
  for (const tab of tabs.children) {
    tab.href = link({ model: name, version: route.version, view: tab.dataset.view });
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }
  document.title = `${name} · forecastd`;

  if (view === "models") return modelsView(models);
  const manifest = await getJson(address(["models", name], { version }), signal);
  return [facts(manifest), await VIEWS[view](manifest, signal, model)];
}

function versionOption(model, { version, error }) {
  const marks = [...aliasesOf(model, version), ...(error ? ["damaged"] : [])];
  return new Option(marks.length ? `${version} (${listed(marks)})` : version, version);
}

function facts(manifest) {
  const { source, blended_with: partner } = manifest;
  const parts = [
    partner ? `${manifest.architecture} blended with ${partner.name}` : manifest.architecture,
    source ? `pretrained, from ${source.name}` : seriesCount(manifest.series.length),
    `reads ${source ? "up to " : ""}${count(manifest.window, "row")}, forecasts ${manifest.horizon}`,
    !source && (manifest.freq ? `step ${manifest.freq}` : "no times"),
    `${manifest.runtime} on ${manifest.device}`,
    manifest.demo && "trained on simulated readings",
  ];
  return html("p", { class: "quiet facts" }, parts.filter(Boolean).join(" · "));
}

addEventListener("hashchange", show);
onFileDropped((file) => {
  useReadings(file);
  const route = currentRoute();
  if ((route.view ?? "forecast") === "forecast") show();
  else go({ ...route, view: "forecast" });
});
show();
