"""Tell a caller in words what a model found in its window."""

from collections import defaultdict
from collections.abc import Sequence

from forecasting.models.interface import Finding
from forecasting.query import Query
from forecasting.readings.wording import count, quote

MOST_OF_A_KIND = 5
MORE = {
    "wild": "readings were set aside as wild",
    "shift": "series have changed level",
    "slump": "series have slumped",
    "stuck": "series have stopped moving",
    "leap": "series have just leapt",
    "stale": "series have no recent reading",
}


def notes_on(findings: Sequence[Finding], query: Query) -> list[str]:
    by_kind = defaultdict(list)
    # The stalest series come first, and the newest of the rest.
    for finding in sorted(findings, key=lambda each: each.row if each.kind == "stale" else -each.row):
        by_kind[finding.kind].append(finding)
    notes = []
    for kind, alike in by_kind.items():
        notes += [_in_words(finding, query) for finding in alike[:MOST_OF_A_KIND]]
        if len(alike) > MOST_OF_A_KIND:
            notes.append(f"{len(alike) - MOST_OF_A_KIND:,} more {MORE[kind]}.")
    return notes


def _in_words(finding: Finding, query: Query) -> str:
    _, column, kind, row = finding
    name, reading, since = quote(query.series[column]), query.window[row, column], len(query.window) - 1 - row
    if row < 0:
        return f"{name} has no reading in the last {count(len(query.window), 'row')}, and so no forecast."
    when = f"{count(since, 'row')} before the last" if since else "the last row"
    if query.timeline is not None:
        when = query.timeline.iso_at(row)
    return {
        "wild": f"{name} has a reading of {reading:.10g} at {when}, far from the rest, which was taken as missing.",
        "shift": f"{name} was at another level until {when}. Those readings were set aside.",
        "slump": f"{name} has been far below its usual size since {when}. The readings before were set aside.",
        "stuck": f"{name} has stayed at {reading:.10g} for {count(since + 1, 'row')}, and is forecast to stay there.",
        "leap": f"{name} has just leapt to {reading:.10g}. That may not last, so its interval is wide.",
        "stale": f"{name} has had no reading for {count(since, 'row')}, since {when}, so its forecast is less certain.",
    }[kind]
