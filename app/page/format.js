// Numbers and names as people read them.

const NONE = "–";

export function figure(value) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return value.toLocaleString("en", size < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
}

export const percent = (share) => share?.toLocaleString("en", { style: "percent", minimumFractionDigits: 1 }) ?? NONE;

export const count = (amount, one, many = `${one}s`) => `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;

export const seriesCount = (amount) => count(amount, "series", "series");

export function listed(names, most = 8) {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

// Times stay in the zone that the server wrote them in; the browser's own zone has no bearing on the readings.
export const moment = (iso) =>
  iso
    .replace(/T00:00:00$/, "")
    .replace(/T(\d\d:\d\d)(:00(?!\.))?/, " $1")
    .replace(/\+00:00$/, " UTC");
