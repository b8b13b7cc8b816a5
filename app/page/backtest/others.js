// Choose other versions of the model to draw beside this one.

import { address, getJson } from "../api.js";
import { chip, html, remark } from "../dom.js";
import { PRETRAINED } from "../forecast/pretrained.js";
import { problem } from "../loading.js";
import { SCORES } from "./scores.js";

// The style sheet has a colour for each.
const OFFERED = 5;

export async function otherVersions(manifest, model, signal, onChange) {
  const isDefault = (version) => version === model.serving.default;
  const offered = model.versions
    .filter(({ version, error, architecture }) => !error && architecture !== PRETRAINED && version !== manifest.version)
    .sort((a, b) => isDefault(b.version) - isDefault(a.version) || b.version - a.version)
    .slice(0, OFFERED)
    .map(({ version }, place) => ({ version, kind: `other-${place}`, name: `version ${version}` }));

  // Only ticked versions are asked for, because the server loads each one.
  async function tick(other, ticked) {
    other.ticked = ticked;
    if (!ticked || other.scores) return;
    try {
      const { backtest, data } = await getJson(address(["models", manifest.name], { version: other.version }), signal);
      Object.assign(other, { scores: backtest.model, sameRows: testRows(data) === testRows(manifest.data) });
    } catch (error) {
      other.error = error.message;
    }
  }

  function remarkOn({ name, error, scores, sameRows }, score) {
    if (!scores) return error && problem(`${name} cannot be drawn: ${error}`);
    if (!scores[score]) return remark(`There is no ${SCORES[score].name} for ${name}.`);
    return !sameRows && remark(`Compare with care: ${name} was scored on other readings.`);
  }

  if (offered.length) await tick(offered[0], true);
  const chips = offered.map((other) => chip(other.name, other.ticked, (ticked) => tick(other, ticked).then(onChange)));
  const label = html("span", { class: "quiet" }, "Compare with");
  const group = html("div", { class: "row chips", role: "group", "aria-label": "Compare with" }, label, chips);
  return {
    element: chips.length > 0 && group,
    chosen: () => offered.filter((other) => other.ticked && other.scores),
    remarks: (score) => offered.map((other) => other.ticked && remarkOn(other, score)),
  };
}

const testRows = ({ digest, split }) => `${digest} ${split[2]}`;
