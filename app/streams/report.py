"""Totals of scored cells, and the document of `GET /models/{name}/accuracy`."""

from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field

from app.streams.stream import Integers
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


class VersionAccuracy(Accuracy):
    version: int
    by_step: list[StepAccuracy]
    by_series: list[SeriesAccuracy]
    backtest: Promised


class AccuracyReport(BaseModel):
    model: str
    days: int = Field(description="how far back the scores reach, by time of arrival")
    since: str | None = Field(description="without Redis, when this worker started, if that cuts `days` short")
    versions: list[VersionAccuracy]


def add_to_totals(content: bytes | None, steps: Integers, sums: Units) -> bytes:
    """`sums` is `[rows, series, 5]`, and `steps` the step of each row."""
    totals = safetensors.numpy.load(content) if content else {"steps": np.zeros((0, 5)), "series": np.zeros((1, 5))}
    by_step = _padded(totals["steps"], int(steps.max()) + 1)
    np.add.at(by_step, steps, sums.sum(1))
    return safetensors.numpy.save({"steps": by_step, "series": totals["series"] + sums.sum(0)})


def version_accuracy(manifest: Manifest, contents: list[bytes]) -> VersionAccuracy:
    by_step, by_series = np.zeros((manifest.spec.horizon, 5)), np.zeros((len(manifest.spec.targets), 5))
    for totals in map(safetensors.numpy.load, contents):
        by_step += _padded(totals["steps"], manifest.spec.horizon)
        by_series += totals["series"]
    model, naive = manifest.backtest["model"], manifest.backtest["seasonal_naive"]
    return VersionAccuracy(
        version=manifest.version,
        **_figures(by_step.sum(0)),
        by_step=[StepAccuracy(step=step, **_figures(sums)) for step, sums in enumerate(by_step, 1)],
        by_series=[
            SeriesAccuracy(series=name, **_figures(sums))
            for name, sums in zip(manifest.spec.targets, by_series, strict=True)
        ],
        backtest=Promised(
            mae=model.overall("mae"),
            skill=_skill(model.overall("mae"), naive.overall("mae")),
            coverage=model.overall("coverage"),
            mae_by_step=model.mae,
        ),
    )


def _figures(sums: Units) -> dict[str, Any]:
    cells, error, absolute, naive, covered = sums.tolist()
    means = {"mae": absolute, "bias": error, "coverage": covered}
    return {"scored": int(cells), "skill": _skill(absolute, naive)} | {
        name: total / cells if cells else None for name, total in means.items()
    }


def _skill(error: float | None, naive_error: float | None) -> float | None:
    return 1 - error / naive_error if naive_error and error is not None else None


def _padded(rows: Units, length: int) -> Units:
    return np.pad(rows, ((0, max(length - len(rows), 0)), (0, 0)))
