// A form for the reading options. Its fields come from the API's own description, so the two cannot drift apart.

import { fill, html } from "../dom.js";
import { labelOf, optionsIn } from "./wording.js";

const FOR_FILES = "With a file only: ";
const NOT_ABOUT_READING = ["horizon", "quantiles", "stream", "append", "revision", "history"];
const isForFiles = ({ name, description }) => !NOT_ABOUT_READING.includes(name) && description?.startsWith(FOR_FILES);

export function readingOptions(openapi) {
  const { parameters } = openapi.paths["/forecast/{name}"].post;
  const offered = parameters.filter(isForFiles);
  const names = offered.map(({ name }) => name);
  const fields = offered.map(field);
  const summary = html("summary", {}, "Reading options");
  const folded = html("div", { class: "options" }, fields);
  const details = html("details", {}, summary, folded);
  const wanted = html("div", { class: "options wanted" });
  const form = html("form", { class: "stack reading" }, details, wanted, html("button", {}, "Apply"));
  const values = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

  // Options stay set for the next file, so they show even while the form is folded.
  form.oninput = () => {
    const set = Object.keys(values()).map(labelOf);
    summary.textContent = set.length ? `Reading options: ${set.join(", ")}` : "Reading options";
  };

  function onApply(apply) {
    form.onsubmit = (event) => {
      event.preventDefault();
      details.open = false;
      summary.focus();
      apply();
    };
  }

  // Bring out the fields that an error message asks for, and say whether there were any.
  function pointOut(message) {
    const named = optionsIn(message);
    fill(folded, fields);
    return fill(wanted, fields.filter((_, place) => named.includes(names[place]))).hasChildNodes();
  }

  return { element: form, names, values, onApply, pointOut };
}

function field({ name, description, schema }) {
  const attributes = { name, id: `option-${name}`, "aria-describedby": `about-${name}` };
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  const control = choices
    ? html("select", attributes, ["", ...choices].map((choice) => new Option(choice)))
    : html("input", { ...attributes, autocapitalize: "off", spellcheck: "false" });
  return html(
    "div",
    { class: "option" },
    html("label", { for: attributes.id }, labelOf(name)),
    control,
    html("small", { id: `about-${name}`, class: "quiet" }, description.replace(FOR_FILES, "")),
  );
}
