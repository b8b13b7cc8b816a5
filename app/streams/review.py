"""A stream's earlier forecasts, and the review of each new or corrected reading against them.

The totals always hold each remembered forecast against the reading that the stream now has. So a correction takes
the old reading's score back, and adds the new one's.
"""

from bisect import insort
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from app.streams.anomalies import Anomalies, Anomaly
from app.streams.errors import Errors
from app.streams.history import Change, History
from app.streams.rows import columns_of, rearranged
from app.streams.scoring import POINT, Made, Score, compact, compare, due, seasonal_naive, summed
from app.streams.wild import WildCells
from forecasting.arrays import Units
from forecasting.forecaster import Forecast
from forecasting.models.intervals import CENTRAL_80
from forecasting.query import Query

# A forecast is kept for this many rows after its last step, in case a reading is corrected. If one of its readings
# is missing or an anomaly, it is kept for as long as that is in the window. Those that are past share these bytes.
GRACE_ROWS, MOST_PAST_BYTES = 4, 2 << 20
MOST_FORECASTS, MOST_FORECAST_BYTES, FORECAST_OVERHEAD = 2000, 32 << 20, 250


@dataclass(slots=True)
class Findings:
    """What a request adds to the totals and the metrics."""

    changed: bool = False
    scores: list[Score] = field(default_factory=list)
    anomalies: list[tuple[str, Anomaly]] = field(default_factory=list)
    """Each with the digest of the version that it was checked against."""
    wild: int = 0
    passed_over: bool = False
    """There was no room for the forecast."""
    rewound: bool = False
    """The stream started afresh from an earlier time."""


class _Row(NamedTuple):
    """The readings of one row that have changed. The others are NaN."""

    position: int
    sent: Units
    to_score: Units
    """Without wild ones."""
    scored_before: Units | None


@dataclass(slots=True)
class Review:
    errors: Errors | None = None
    """None until a reading has met a forecast."""
    forecasts: list[Made] = field(default_factory=list)
    """Oldest first."""
    forgotten: int | None = None
    """The newest origin whose forecast is no longer here. A request from then or before is taken for a retry."""
    doubtful: list[int] = field(default_factory=list)
    """The positions of rows that may yet be completed or corrected."""
    wild: WildCells = field(default_factory=WildCells)
    anomalies: Anomalies = field(default_factory=Anomalies)
    size: int = 0
    """Of the forecasts, in bytes."""

    def __post_init__(self) -> None:
        self.size = sum(map(_size_of, self.forecasts))

    def rearrange(self, earlier: tuple[str, ...], series: tuple[str, ...]) -> None:
        sources = columns_of(series, earlier)
        self.forecasts = [made._replace(values=rearranged(made.values, sources)) for made in self.forecasts]
        self.size = sum(map(_size_of, self.forecasts))
        self.errors, self.wild.bounds = self.errors and self.errors.with_columns(sources), None

    def take(self, change: Change, history: History, window: int) -> Findings:
        start, before, after, _ = change
        had, has = before == before, after == after
        changed = (before != after) & (had | has)
        findings = Findings(changed=bool(np.count_nonzero(changed)))
        if self.forecasts and (start > change.first_new or np.count_nonzero(has) < has.size):
            self._note_gaps(change, history.last - window)
        if findings.changed:
            was = self.wild.as_gaps(before, start, history.series)
            findings.wild = self.wild.find(change, changed, history, window)
            now = self.wild.as_gaps(after, start, history.series)
            factors = 1 if self.errors is None else self.errors.factors
            if rows := [row for row in self._rows_forecast(start, len(after)) if np.count_nonzero(changed[row])]:
                self.anomalies.latest = []
            for row in rows:
                sent, to_score = np.where(changed[row], (after[row], now[row]), np.nan)
                is_correction = np.count_nonzero(had[row] & changed[row])
                scored = np.where(changed[row], was[row], np.nan) if is_correction else None
                self._review(_Row(start + row, sent, to_score, scored), factors, history.series, findings)
        self._forget(history.last, max(history.last - window, history.oldest))
        return findings

    def remember(self, digest: str, query: Query, forecast: Forecast, history: History) -> Findings:
        assert query.timeline is not None
        origin, findings = query.timeline.first + query.timeline.rows - 1, Findings()
        if not history.oldest <= origin <= history.last or self._has_seen(origin, digest):
            return findings
        values = self._values(query, forecast, history.series, origin)
        if len(self.forecasts) >= MOST_FORECASTS or self.size + values.nbytes > MOST_FORECAST_BYTES:
            return Findings(passed_over=True)
        made = Made(origin, digest, origin + values.shape[1], values)
        insort(self.forecasts, made, key=lambda each: each.origin)
        self.size += _size_of(made)
        if origin < history.last:
            # Its readings came first, as when requests overtake each other.
            rows = history.rows.span(origin + 1, min(made.last, history.last) + 1)
            parts, _ = compare(values[:, : len(rows)], self.wild.as_gaps(rows, origin + 1, history.series))
            findings.scores.append(summed(digest, history.series, list(range(len(rows))), parts))
        return findings

    def _rows_forecast(self, start: int, rows: int) -> range:
        if not self.forecasts:
            return range(0)
        last = max([made.last for made in self.forecasts])
        return range(max(self.forecasts[0].origin + 1 - start, 0), min(last + 1 - start, rows))

    def _review(self, row: _Row, factors: Units | int, series: tuple[str, ...], findings: Findings) -> None:
        by_version: dict[str, list[Made]] = {}
        for made in reversed(self.forecasts):
            if made.origin < row.position <= made.last:
                by_version.setdefault(made.digest, []).append(made)
        for place, (digest, forecasts) in enumerate(by_version.items()):
            steps, values = due(forecasts, row.position)
            parts, outcome = compare(values, row.to_score)
            if row.scored_before is not None:
                parts -= compare(values, row.scored_before)[0]
            findings.scores.append(summed(digest, series, steps, parts))
            if place:
                continue
            # The newest forecast knows most, so it decides what is an anomaly.
            errors = self.errors or Errors.none(len(series))
            point, _, low, high = values[:, 0].astype(float)
            check = errors.check(row.sent - point, (high - low) / (2 * factors))
            for column in check.unusual.nonzero()[0].tolist():
                ends = (point[column] + np.array([-1, 1]) * check.reach[column]).tolist()
                anomaly = Anomaly(row.position, series[column], float(row.sent[column]), *ends)
                if not self.anomalies.is_echo(anomaly, forecasts, values[:, :, column]):
                    self.anomalies.add(anomaly)
                    findings.anomalies.append((digest, anomaly))
                    self.doubtful += [row.position] * (row.position not in self.doubtful)
            if row.scored_before is None:
                self.errors = errors.after(check, outcome, forecasts[0].values.shape[1])

    def _note_gaps(self, change: Change, earliest: int) -> None:
        """Rows that were skipped, and new ones that lack a series which is being forecast."""
        expected = ~np.isnan(self.forecasts[-1].values[POINT, 0])
        lacking = change.start + np.flatnonzero((np.isnan(change.after) & expected).any(1))
        skipped = range(max(change.first_new, earliest), change.start)
        self.doubtful += [*skipped, *lacking[lacking >= max(change.first_new, earliest)].tolist()]

    def _has_seen(self, origin: int, digest: str) -> bool:
        if self.forgotten is not None and origin <= self.forgotten:
            return True
        is_newest = not self.forecasts or origin > self.forecasts[-1].origin
        return not is_newest and any(made.origin == origin and made.digest == digest for made in self.forecasts)

    def _values(self, query: Query, forecast: Forecast, series: tuple[str, ...], origin: int) -> Units:
        """In the stream's columns."""
        first = origin + 1 - len(query.window)
        naive = seasonal_naive(self.wild.as_gaps(query.window, first, query.series), query.season, query.horizon)
        if query.series != forecast.series:
            naive = naive.take(columns_of(forecast.series, query.series), axis=1)
        values = np.array([forecast.points, naive, *(forecast.quantiles[level] for level in CENTRAL_80)])
        if forecast.series != series:
            values = rearranged(values, columns_of(series, forecast.series))
        if (misled := self.wild.misled(values[POINT], first)) is not None:
            values[:, misled] = np.nan
        return compact(values)

    def _forget(self, last: int, earliest: int) -> None:
        self.doubtful = [position for position in self.doubtful if position >= earliest]
        self.anomalies.forget_before(earliest)
        room, gone = MOST_PAST_BYTES, []
        for made in [made for made in reversed(self.forecasts) if made.last <= last]:
            waits = last - made.last < GRACE_ROWS or any(made.origin < row <= made.last for row in self.doubtful)
            room -= made.values.nbytes * waits
            if room < 0 or not waits:
                gone.append(made)
        if gone:
            identities = set(map(id, gone))
            self.forecasts = [made for made in self.forecasts if id(made) not in identities]
            self.size -= sum(map(_size_of, gone))
            self.forgotten = gone[0].origin if self.forgotten is None else max(self.forgotten, gone[0].origin)


def _size_of(made: Made) -> int:
    return made.values.nbytes + FORECAST_OVERHEAD
