// The server speaks to programs, of bodies, windows and `date_format`. The page speaks of files and form fields.

// Other options are labelled with their own names: `date_format` is "Date format".
const LABELS = new Map([
  ["columns", "Series to read"],
  ["timezone", "Time zone"],
  ["hour_ending", "Times end their step"],
  ["freq", "Step between rows"],
  ["aggregate", "Combine readings by"],
  ["id_column", "Column of series names"],
  ["value_column", "Column of readings"],
  ["decimal", "Decimal mark"],
  ["encoding", "Text encoding"],
]);
const OPTION = /`([a-z_]+)(?:=([^`]*))?`/g;

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const labelOf = (option) => LABELS.get(option) ?? capitalised(option.replaceAll("_", " "));

export const optionsIn = (message) => [...message.matchAll(OPTION)].map(([, option]) => option);

// `options` are the names of the form's fields. Anything else in backticks is left as it is.
export function inPageWords(message, options) {
  function field(whole, option, value) {
    if (!options.includes(option)) return whole;
    return value ? `“${labelOf(option)}” to “${value}”` : `“${labelOf(option)}”`;
  }

  const text = message
    .replace(/^the (window|body)\b/i, "The file")
    .replace(/\b([Gg])ive (?=`)/g, (_, first) => (first === "G" ? "Set " : "set "))
    .replace(OPTION, field)
    .replace(/(“[^”]+”) to (“[^”]+”) or \1 to/g, "$1 to $2 or");
  return capitalised(text).replace(/\.?$/, ".");
}
