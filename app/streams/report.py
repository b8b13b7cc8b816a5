"""The document of `GET /models/{name}/accuracy`."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from app.streams.totals import Totals
from forecasting.arrays import Units
from model_store.manifest import Manifest


class Accuracy(BaseModel):
    scored: int = Field(description="cells scored")
    mae: float | None
    bias: float | None = Field(description="mean of forecast minus reading")
    skill: float | None = Field(description="1 - mae / seasonal naive's mae; above 0 is better than it")
    coverage: float | None = Field(description="share of cells inside the 80% interval")


class StepAccuracy(Accuracy):
    step: int


class SeriesAccuracy(Accuracy):
    series: str


class Promised(BaseModel):
    """The backtest's figures, averaged over steps."""

    mae: float | None
    skill: float | None
    coverage: float | None
    mae_by_step: list[float | None]


class RecentAnomaly(BaseModel):
    stream: str
    series: str
    timestamp: str
    reading: float
    low: float
    high: float
    received: str


class VersionAccuracy(Accuracy):
    version: int
    wild: int = Field(description="readings that were not scored, because they were codes or far from all others")
    anomalies: int
    recent_anomalies: list[RecentAnomaly] = Field(description="the last 50, newest first")
    by_step: list[StepAccuracy]
    by_series: list[SeriesAccuracy]
    backtest: Promised


class AccuracyReport(BaseModel):
    model: str
    days: int = Field(description="how far back the scores reach, by time of arrival")
    since: str | None = Field(description="without Redis, when the server started, if that cuts `days` short")
    versions: list[VersionAccuracy]


def version_accuracy(manifest: Manifest, contents: list[bytes]) -> VersionAccuracy:
    totals = Totals(manifest.spec.targets)
    for content in contents:
        totals.merge(content)
    model, naive = manifest.backtest.get("model"), manifest.backtest.get("seasonal_naive")
    promised = Promised(mae=None, skill=None, coverage=None, mae_by_step=[])
    if model and naive:
        skill = _skill(model.overall("mae"), naive.overall("mae"))
        promised = Promised(
            mae=model.overall("mae"), skill=skill, coverage=model.overall("coverage"), mae_by_step=model.mae
        )
    by_step = np.pad(totals.by_step, ((0, 0), (0, max(len(promised.mae_by_step) - totals.by_step.shape[1], 0)))).T
    return VersionAccuracy(
        version=manifest.version,
        **_figures(by_step.sum(0)),
        wild=totals.wild,
        anomalies=totals.anomalies,
        recent_anomalies=[RecentAnomaly(**anomaly) for anomaly in reversed(totals.recent)],
        by_step=[StepAccuracy(step=step, **_figures(sums)) for step, sums in enumerate(by_step, 1)],
        by_series=[
            SeriesAccuracy(series=name, **_figures(totals.by_series[:, column]))
            for name, column in totals.places.items()
        ],
        backtest=promised,
    )


def _figures(sums: Units) -> dict[str, Any]:
    cells, error, *rest = sums.tolist()
    # A correction can outlast the hour of the reading that it takes back.
    cells, absolute, naive, covered = (max(total, 0) for total in (round(cells), *rest))
    means = {"mae": absolute, "bias": error, "coverage": covered}
    return {"scored": cells, "skill": _skill(absolute, naive) if cells else None} | {
        name: total / cells if cells else None for name, total in means.items()
    }


def _skill(error: float | None, naive_error: float | None) -> float | None:
    return 1 - error / naive_error if naive_error and error is not None else None
