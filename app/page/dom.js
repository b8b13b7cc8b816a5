// Build elements. Strings always become text nodes, so no name from a file can turn into markup.

export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const remark = (...text) => html("p", { class: "quiet" }, text);

export const button = (label, onclick, attributes) => html("button", { type: "button", onclick, ...attributes }, label);

export function chip(label, checked, onTick) {
  const box = html("input", { type: "checkbox", checked, onchange: () => onTick(box.checked) });
  return html("label", { class: "chip" }, box, label);
}

export const card = (title, ...children) => html("section", { class: "card stack" }, html("h2", {}, title), children);

// Focusable, so that a keyboard can scroll it.
export const scroller = (label, content) =>
  html("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": label }, content);

export function table(label, columns, rows, kind = "figures") {
  const head = html("tr", {}, columns.map((column) => html("th", { scope: "col" }, column)));
  const body = rows.map(([name, ...cells]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, name),
      cells.map((cell, place) => (cell instanceof HTMLTableCellElement ? cell : labelled(cell, columns[place + 1]))),
    ),
  );
  return scroller(label, html("table", { class: kind }, html("thead", {}, head), html("tbody", {}, body)));
}

// On a narrow screen, the style sheet puts each cell under its own label.
const labelled = (content, label) => html("td", { "data-label": label }, content);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}
