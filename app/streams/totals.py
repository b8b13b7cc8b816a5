"""The sums behind a version's live scores, for one hour of one worker or for all of them together."""

from collections import deque
from typing import Any

import numpy as np

from app.streams.pieces import packed, unpacked
from app.streams.scoring import SUMS, Score
from forecasting.arrays import Units

RECENT_ANOMALIES = 50
# Series that a version was not trained on get their own line in the report, up to this many.
MOST_NEW_SERIES = 2000


class Totals:
    def __init__(self, series: tuple[str, ...]) -> None:
        self.by_step = np.zeros((len(SUMS), 0))
        # The last column takes the series that have no line of their own.
        self.by_series = np.zeros((len(SUMS), len(series) + 1))
        self.places = {name: column for column, name in enumerate(series)}
        self.anomalies = self.wild = 0
        self.recent: deque[dict[str, Any]] = deque(maxlen=RECENT_ANOMALIES)
        self._series, self._most_series = series, len(series) + MOST_NEW_SERIES

    def add(self, score: Score) -> None:
        self._add(score.steps, score.by_step, score.series, score.by_series)

    def dump(self) -> bytes:
        sums = [self.by_step, np.ascontiguousarray(self.by_series[:, :-1])]
        return packed([*sums, list(self.places), self.anomalies, self.wild, list(self.recent)])

    def merge(self, content: bytes) -> None:
        """Add what `dump` gave. Damaged content adds nothing."""
        try:
            by_step, by_series, series, anomalies, wild, recent = unpacked(content)
        except ValueError:
            return
        self._add(list(range(len(by_step[0]))), np.array(by_step), tuple(series), np.array(by_series))
        self.anomalies, self.wild = self.anomalies + anomalies, self.wild + wild
        newest = sorted([*self.recent, *recent], key=lambda anomaly: anomaly["received"])
        self.recent = deque(newest, RECENT_ANOMALIES)

    def _add(self, steps: list[int], by_step: Units, series: tuple[str, ...], by_series: Units) -> None:
        if steps and (lacking := max(steps) + 1 - self.by_step.shape[1]) > 0:
            self.by_step = np.pad(self.by_step, ((0, 0), (0, lacking)))
        self.by_step[:, slice(len(steps)) if steps == list(range(len(steps))) else steps] += by_step
        if series == self._series:
            self.by_series[:, : len(series)] += by_series
            return
        scored = np.flatnonzero(by_series.any(0))
        names = [series[column] for column in scored]
        if new := [name for name in names if name not in self.places][: self._most_series - len(self.places)]:
            self.by_series = np.pad(self.by_series[:, :-1], ((0, 0), (0, len(new) + 1)))
            self.places |= {name: column for column, name in enumerate(new, len(self.places))}
        self.by_series[:, [self.places.get(name, -1) for name in names]] += by_series[:, scored]
