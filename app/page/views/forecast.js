// Send readings to a model and show what comes back.

import { address, getFile, getJson, postFile } from "../api.js";
import { button, html } from "../dom.js";
import { curlCard } from "../forecast/curl.js";
import { downloadButton } from "../forecast/download.js";
import { notesList } from "../forecast/notes.js";
import { readingOptions } from "../forecast/options.js";
import { seriesPicker } from "../forecast/picker.js";
import { LEVELS, seriesPlots } from "../forecast/plots.js";
import { horizonField, pretrainedButton } from "../forecast/pretrained.js";
import { relationsCard } from "../forecast/relations.js";
import { SAMPLE, askForFile, sourceCard } from "../forecast/source.js";
import { inPageWords } from "../forecast/wording.js";
import { count } from "../format.js";
import { load } from "../loading.js";

// These outlive the view, so that another model or version can be tried on the same readings.
let source = null;
let options = null;

export function useReadings(readings) {
  source = readings;
}

export async function forecastView(manifest, viewSignal) {
  options ??= readingOptions(await getJson(address(["openapi.json"]), viewSignal));
  viewSignal.throwIfAborted();
  const region = html("div", { class: "stack" });
  const { name, version } = manifest;
  const horizon = manifest.source && horizonField(manifest.horizon, run);

  function run() {
    options.pointOut("");
    if (!source || (source === SAMPLE && !manifest.demo)) return;
    const origin = source === SAMPLE ? "the sample" : source.name;
    load(region, `Forecasting from ${origin}…`, (runSignal) => {
      const signal = AbortSignal.any([runSignal, viewSignal]);
      return forecast(origin, signal).catch(async (error) => {
        const instead = error.status === 422 && !manifest.source && (await pretrainedButton(signal));
        signal.throwIfAborted();
        throw explained(error, origin, instead);
      });
    });
  }

  function explained({ message, status, fileChanged }, origin, instead) {
    const namesOptions = options.pointOut(message);
    const advice = {
      413: manifest.source ? "" : `Keep only its latest rows: the model reads ${count(manifest.window, "row")}.`,
      422: namesOptions ? "Fill in the option above and press Apply." : "Correct the file, then choose it again.",
    }[status];
    const error = new Error(`No forecast from ${origin}. ${inPageWords(message, options.names)} ${advice ?? ""}`);
    // The browser cannot see a correction until the file is chosen again.
    if (advice || fileChanged) error.action = [button("Choose the file again", () => askForFile(choose)), instead];
    return error;
  }

  async function forecast(origin, signal) {
    const sampleUrl = source === SAMPLE ? address(["models", name, "sample"], { version }) : null;
    const file = sampleUrl ? await getFile(sampleUrl, signal) : source;
    const reading = { version, ...(!sampleUrl && options.values()) };
    const asked = { ...reading, quantiles: LEVELS, ...horizon?.values() };
    const answer = await postFile(address(["forecast", name], { ...asked, history: true }), file, signal);
    const explain = () => postFile(address(["explain", name], reading), file, signal);
    const curl = curlCard(address(["forecast", name], asked), file.name, sampleUrl);
    return [results(answer, origin, explain), curl];
  }

  function choose(readings) {
    useReadings(readings);
    run();
  }

  options.onApply(run);
  run();
  return [sourceCard(manifest, [horizon?.element, options.element], choose), region];
}

function results(answer, origin, explain) {
  const plots = seriesPlots(answer);
  const relations = relationsCard(explain);
  const picker = seriesPicker(answer.series, (chosen) => {
    plots.show(chosen);
    relations.show(chosen);
  });
  const title = html("div", { class: "row apart" }, html("h2", {}, `Forecast from ${origin}`), downloadButton(answer));
  const notes = notesList(answer, options.names);
  return [html("section", { class: "card stack" }, title, notes, picker, plots.element), relations.element];
}
