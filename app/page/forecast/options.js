// A form for the reading flags. Its fields come from the API's own description, so the two cannot drift apart.

import { fill, html } from "../dom.js";

const NOT_ABOUT_READING = ["name", "version", "horizon", "quantiles", "stream", "history"];

export function readingOptions(openapi) {
  const { parameters } = openapi.paths["/forecast/{name}"].post;
  const fields = parameters.filter(({ name }) => !NOT_ABOUT_READING.includes(name)).map(field);
  const summary = html("summary", {}, "Reading options");
  const folded = html("div", { class: "options" }, fields);
  const details = html("details", {}, summary, folded);
  const wanted = html("div", { class: "options wanted" });
  const form = html("form", { class: "stack reading" }, details, wanted, html("button", {}, "Apply"));
  const values = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

  // Options stay set for the next file, so they show even while the form is folded.
  form.oninput = () => {
    const flags = Object.keys(values()).map(flag);
    summary.textContent = flags.length ? `Reading options: ${flags.join(", ")}` : "Reading options";
  };

  function onApply(apply) {
    form.onsubmit = (event) => {
      event.preventDefault();
      details.open = false;
      summary.focus();
      apply();
    };
  }

  // Bring out the flags that an error message asks for.
  function pointOut(message) {
    const named = message.match(/--[a-z-]*[a-z]/g) ?? [];
    fill(folded, fields);
    fill(wanted, fields.filter((each) => named.includes(each.firstChild.textContent)));
  }

  return { element: form, values, onApply, pointOut };
}

// Spelt as on the command line, because that is how error messages name them.
const flag = (name) => `--${name.replaceAll("_", "-")}`;

function field({ name, description, schema }) {
  const attributes = { name, id: `option-${name}`, "aria-describedby": `about-${name}` };
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  const control = choices
    ? html("select", attributes, ["", ...choices].map((choice) => new Option(choice)))
    : html("input", { ...attributes, autocapitalize: "off", spellcheck: "false" });
  return html(
    "div",
    { class: "option" },
    html("label", { for: attributes.id }, html("code", {}, flag(name))),
    control,
    html("small", { id: `about-${name}`, class: "quiet" }, description.replace("With a file only: ", "")),
  );
}
