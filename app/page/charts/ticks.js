// Where an axis is marked. Each tick is `{at, label}`.

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const month = (iso) => MONTHS[iso.slice(5, 7) - 1];
const day = (iso) => `${Number(iso.slice(8, 10))} ${month(iso)}`;
const clock = (iso) => (iso.slice(11, 16) === "00:00" ? day(iso) : iso.slice(11, 16));
// From years to seconds: how many characters of an ISO time name the unit, and its label.
const UNITS = [
  [4, (iso) => iso.slice(0, 4)],
  [7, (iso) => `${month(iso)} ${iso.slice(0, 4)}`],
  [10, day],
  [13, clock],
  [16, clock],
  [19, (iso) => iso.slice(11, 19)],
];

// Round values that enclose the range.
export function valueTicks(low, high, most) {
  if (high - low <= 1e-9 * Math.abs(high)) {
    const margin = Math.abs(high) / 10 || 1;
    return valueTicks(low - margin, high + margin, most);
  }
  const step = roundStep((high - low) / most);
  const digits = Math.max(0, -Math.floor(Math.log10(step)));
  const label = (value) =>
    digits > 6 || Math.abs(value) >= 1e12
      ? Number(value.toPrecision(12)).toExponential()
      : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return multiples(step, Math.floor(low / step), Math.ceil(high / step)).map((at) => ({ at, label: label(at) }));
}

// Round step numbers, for rows that are numbered from `first`.
export function stepTicks(first, rows, most) {
  const step = Math.max(1, roundStep(rows / most));
  const numbers = multiples(step, Math.ceil(first / step), Math.floor((first + rows - 1) / step));
  return numbers.map((number) => ({ at: number - first, label: String(number) }));
}

// The rows that begin a new year, month, day and so on: the coarsest unit that changes a few times.
export function timeTicks(times, most) {
  for (const [length, label] of UNITS) {
    const starts = [...times.keys()].filter((row) => row && !times[row].startsWith(times[row - 1].slice(0, length)));
    if (starts.length < Math.min(3, times.length - 1)) continue;
    const every = Math.ceil(starts.length / most);
    return starts.filter((_, place) => place % every === 0).map((at) => ({ at, label: label(times[at]) }));
  }
  return [{ at: 0, label: times[0].slice(11, 19) }];
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

const multiples = (step, first, last) => Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
