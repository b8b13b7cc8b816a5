// Choose the series to show. Of a long list only a few are offered, and a search finds the rest.

import { chip, fill, html } from "../dom.js";

const FIRST_CHOSEN = 4, OFFERED = 8;
let lastChosen = [];

export function seriesPicker(series, onChange) {
  const kept = lastChosen.filter((name) => series.includes(name));
  const chosen = new Set(kept.length ? kept : series.slice(0, FIRST_CHOSEN));
  const chips = html("div", { class: "row chips", role: "group", "aria-label": "Series to show" });
  const search = html("input", { type: "search", placeholder: "Find a series", "aria-label": "Find a series" });

  const seriesChip = (name) =>
    chip(name, chosen.has(name), (ticked) => {
      if (ticked) chosen.add(name);
      else chosen.delete(name);
      lastChosen = [...chosen];
      onChange(lastChosen);
    });

  function offer() {
    const wanted = search.value.toLowerCase();
    const matches = series.filter((name) => !chosen.has(name) && name.toLowerCase().includes(wanted));
    // Shortest first, so that a name typed in full is never crowded out by longer ones.
    if (wanted) matches.sort((a, b) => a.length - b.length);
    const rest = matches.length > OFFERED ? `and ${matches.length - OFFERED} more` : "";
    const note = wanted && !matches.length ? "No other series has that name." : rest;
    const offered = [...chosen, ...matches.slice(0, OFFERED)];
    fill(chips, offered.map(seriesChip), note && html("span", { class: "quiet" }, note));
  }

  search.oninput = offer;
  offer();
  onChange([...chosen]);
  return [series.length > OFFERED && search, chips];
}
