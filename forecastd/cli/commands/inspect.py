from argparse import ArgumentParser, Namespace

import numpy as np

from forecastd.cli import flags
from forecastd.cli.output import print_json, print_table, printable, with_flags
from forecastd.sources import read
from forecasting.readings import Input
from forecasting.readings.wording import listing
from training.plan.trained_until import time_span

SERIES_SHOWN = 30


def configure(parser: ArgumentParser) -> None:
    flags.add_data(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    readings = read(arguments.data, flags.reading_keywords(arguments))
    values, timeline = readings.values, readings.timeline
    start, end = time_span(readings)
    missing = np.isnan(values).sum(0)
    lowest, highest = (
        [None if np.isnan(value) else value for value in extreme.reduce(values).tolist()]
        for extreme in (np.fmin, np.fmax)
    )
    facts = {
        "rows": len(values),
        "series": readings.series,
        "freq": timeline.grid.freq if timeline else None,
        "timezone": timeline.grid.timezone if timeline else None,
        "start": start,
        "end": end,
        "missing": int(missing.sum()),
        "lowest": lowest,
        "highest": highest,
        "known": {name: _described(each) for name, each in readings.inputs.items()},
        "static": {name: _described(each) for name, each in readings.static.items()},
        "notes": readings.notes,
    }
    if arguments.json:
        return print_json(facts)
    print(f"{len(values):,} rows of {len(readings.series):,} series, with {facts['missing']:,} readings missing")
    print(f"Frequency {facts['freq']}, from {start} to {end}\n" if timeline else "No times: rows are taken in order\n")
    rows = list(zip(readings.series, missing.tolist(), lowest, highest, strict=True))
    print_table(["series", "missing", "lowest", "highest"], rows[:SERIES_SHOWN])
    if len(rows) > SERIES_SHOWN:
        print(f"and {len(rows) - SERIES_SHOWN:,} more; --json lists all")
    inputs = [
        (name, role, int(np.isnan(each.values).sum()), listing(each.categories) if each.categories else "numbers")
        for role, columns in (("known", readings.inputs), ("static", readings.static))
        for name, each in columns.items()
    ]
    if inputs:
        print()
        print_table(["input", "role", "missing", "holds"], inputs)
    for note in readings.notes:
        print(f"Note: {printable(with_flags(note))}")


def _described(column: Input) -> dict[str, object]:
    return {"missing": int(np.isnan(column.values).sum()), "categories": column.categories}
