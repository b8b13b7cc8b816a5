"""The readings of a stream that lay far from what was forecast for them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.streams.scoring import HIGH, LOW, POINT, Made
from forecasting.arrays import Units
from forecasting.readings import TimeGrid, Timeline

MOST_IN_AN_ANSWER = 1000


class Anomaly(NamedTuple):
    position: int
    series: str
    reading: float
    low: float
    high: float


def anomaly_document(anomaly: Anomaly, grid: TimeGrid, zone: str | None) -> dict[str, Any]:
    position, series, reading, low, high = anomaly
    [timestamp] = Timeline(grid, position, 1, zone).iso()
    return {"series": series, "timestamp": timestamp, "reading": reading, "low": low, "high": high}


@dataclass(slots=True)
class Anomalies:
    latest: list[Anomaly] = field(default_factory=list)
    """Those of the last request that brought readings to check, so that a retry of it gets them too."""
    last_by_series: dict[str, int] = field(default_factory=dict)

    def add(self, anomaly: Anomaly) -> None:
        self.last_by_series[anomaly.series] = anomaly.position
        if len(self.latest) < MOST_IN_AN_ANSWER:
            self.latest.append(anomaly)

    def is_echo(self, anomaly: Anomaly, forecasts: list[Made], values: Units) -> bool:
        """After a fault, a model expects more of it. A reading that is as was expected before the fault is in order.

        `values` is `[4, forecasts]` for the anomaly's cell, with the newest forecast first.
        """
        fault = self.last_by_series.get(anomaly.series, anomaly.position)
        before = next((place for place, made in enumerate(forecasts) if made.origin < fault), 0)
        widths = values[HIGH] - values[LOW]
        reach = (anomaly.high - anomaly.low) / 2 * (max(widths[before] / widths[0], 1) if widths[0] > 0 else 1)
        return before > 0 and bool(abs(anomaly.reading - values[POINT, before]) <= reach)

    def forget_before(self, position: int) -> None:
        if self.last_by_series:
            self.last_by_series = {name: last for name, last in self.last_by_series.items() if last >= position}
