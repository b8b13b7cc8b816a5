// What the forecast view adds for a pretrained model, which takes any file and has no horizon of its own.

import { address, getJson } from "../api.js";
import { button, html } from "../dom.js";
import { go } from "../route.js";

export const PRETRAINED = "chronos-2";

export function horizonField(most, onChange) {
  const input = html("input", { id: "horizon", type: "number", min: 1, max: most, placeholder: "auto" });
  input.onchange = () => input.reportValidity() && onChange();
  return {
    element: html("div", { class: "field" }, html("label", { for: "horizon" }, "Steps ahead"), input),
    values: () => (input.value ? { horizon: input.value } : {}),
  };
}

// Leads to a pretrained model, if the store has one. The readings stay chosen.
export async function pretrainedButton(signal) {
  const { models } = await getJson(address(["models"]), signal);
  const isPretrained = ({ versions, serving }) =>
    versions.some(({ version, architecture }) => version === serving.default && architecture === PRETRAINED);
  const model = models.find(isPretrained)?.name;
  return model && button(`Forecast it with ${model}`, () => go({ model, view: "forecast" }), { class: "primary" });
}
