"""What every trained model does around its runtime: pad, screen, scale and fill, and then scale back and bound."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Mask, Scaled, Tensors, Units
from forecasting.errors import InputError, TooLargeError
from forecasting.models.interface import Batch, Finding, Prediction
from forecasting.models.scaler import Inputs
from forecasting.models.series_set import SeriesSet
from forecasting.models.widening import rows_late, widen
from forecasting.readings import Input
from forecasting.runtimes import Runtime
from forecasting.spec import Spec

# So many sets of series are kept ready, if none has more readings in a window than the second number.
SETS_KEPT, LARGEST_KEPT = 16, 100_000
MOST_EXPLAINED = 4096


class Screened(NamedTuple):
    batch: Batch
    """With whole windows, and without wild readings."""
    series: SeriesSet
    inputs: Inputs


class Raw(NamedTuple):
    """What a runtime gave, on the scale of its inputs. Arrays are `[batch, steps, series]`."""

    points: Scaled
    offsets: Scaled | None = None
    """For each level, from `centre`."""
    centre: Scaled | None = None
    """The default is the points, once they are within their bounds."""


class ScaledModel:
    """A subclass implements `run` and `leanings`."""

    def __init__(self, spec: Spec, runtime: Runtime, intervals: Tensors | None = None) -> None:
        """`intervals` is what calibration found."""
        self.spec, self.intervals = spec, intervals or {}
        self.runtime, self.runtime_name, self.device = runtime, runtime.name, runtime.device
        self._all_series = SeriesSet(spec, spec.series)
        self._some_series = lru_cache(SETS_KEPT)(partial(SeriesSet, spec))

    def run(self, screened: Screened, levels: Sequence[float]) -> Raw:
        raise NotImplementedError

    def leanings(self, screened: Screened) -> Units:
        """`[series, series]` for one window."""
        raise NotImplementedError

    def predict(self, batch: Batch, levels: Sequence[float] = ()) -> Prediction:
        padding = self.spec.window - len(batch.windows[0])
        batch, series, inputs = ready = self.screened(batch)
        raw = self.run(ready, levels)
        if not np.isfinite(raw.points).all():
            raise InputError("the readings are too far from those of training to give a finite forecast")
        points = series.bounds.apply(raw.points * inputs.unit + inputs.centre, batch.windows)
        findings, absent = list(inputs.findings), None
        if inputs.filled is not None and inputs.estimated is not None:
            absent = inputs.filled == self.spec.window
            points.transpose(0, 2, 1)[absent] = np.nan
            findings += _stale(inputs.estimated)

        quantiles = None
        if raw.offsets is not None:
            if inputs.estimated is not None and "late" in self.intervals:
                widen(raw.offsets, self.intervals, inputs.estimated)
            centre = points if raw.centre is None else raw.centre * inputs.unit + inputs.centre
            quantiles = np.multiply(raw.offsets, inputs.unit, order="C") + centre
            for sample, column, kind, row in inputs.findings:
                if kind in ("stuck", "leap"):
                    ends = batch.windows[sample][row, column], _usual_level(ready, sample, column)
                    _stretch(quantiles[:, sample, :, column], points[sample, :, column], ends, levels)
            series.bounds.apply(quantiles, batch.windows)
            if absent is not None:
                quantiles.transpose(1, 3, 0, 2)[absent] = np.nan
        if not padding or inputs.filled is None:
            return Prediction(points, quantiles, inputs.filled, findings)
        findings = [finding._replace(row=max(finding.row - padding, -1)) for finding in findings]
        return Prediction(points, quantiles, inputs.filled - np.int32(padding), findings)

    def relations(self, batch: Batch) -> Units:
        if (width := batch.windows[0].shape[1]) > MOST_EXPLAINED:
            raise TooLargeError(f"an explanation may have {MOST_EXPLAINED:,} series; found {width:,}")
        ready = self.screened(batch)
        weights, absent = self.leanings(ready), np.isnan(ready.batch.windows[0]).all(0)
        weights[absent] = weights[:, absent] = 0
        np.fill_diagonal(weights, 0)
        return weights

    def screened(self, batch: Batch) -> Screened:
        series = self._all_series
        if batch.series not in (None, self.spec.series):
            small = len(batch.series) * self.spec.window <= LARGEST_KEPT
            series = self._some_series(batch.series) if small else SeriesSet(self.spec, batch.series)
        return screened(_padded(batch, self.spec.window), series)


def screened(batch: Batch, series: SeriesSet) -> Screened:
    inputs = series.screen(batch.windows)
    return Screened(without_wild(batch, inputs.findings, series.spec), series, inputs)


def without_wild(batch: Batch, findings: Sequence[Finding], spec: Spec) -> Batch:
    """So that a code such as -999 neither allows negative forecasts nor stays among the known inputs."""
    if not (wild := [finding for finding in findings if finding.kind == "wild"]):
        return batch
    windows, known = np.array(batch.windows), None if batch.known is None else batch.known.copy()
    for sample, column, _, row in wild:
        windows[sample, row, column] = np.nan
    if known is not None:
        known[:, : spec.window] = windows[..., spec.columns(spec.known)]
    return batch._replace(windows=windows, known=known)


def _padded(batch: Batch, window: int) -> Batch:
    """A short window is a whole one whose first rows are gaps."""
    if not (lacking := window - len(batch.windows[0])):
        return batch

    def pad(values: Units) -> Units:
        return np.pad(values, ((0, 0), (lacking, 0), (0, 0)), constant_values=np.nan)

    return batch._replace(
        windows=pad(np.asarray(batch.windows)),
        known=None if batch.known is None else pad(batch.known),
        clock=None if batch.clock is None else np.pad(batch.clock, ((0, 0), (lacking, 0)), "edge"),
        inputs={name: Input(pad(values), categories) for name, (values, categories) in batch.inputs.items()},
    )


def _usual_level(screened: Screened, sample: int, column: int) -> float:
    scaling = screened.series.spec.scaling
    if scaling.deviation[column]:
        return scaling.mean[column]
    return float(np.nanmedian(screened.batch.windows[sample][:, column]))


def _stretch(quantiles: Units, points: Units, ends: tuple[float, float], levels: Sequence[float]) -> None:
    """Nothing says whether a series will stay where it is or go back, so its 80% interval is made to hold both."""
    reach = (np.array(levels)[:, None] - 0.5) / 0.4
    upper = np.fmax(quantiles, points + reach * (np.nanmax(ends) - points).clip(0))
    lower = np.fmin(quantiles, points + reach * (points - np.nanmin(ends)).clip(0))
    quantiles[:] = np.where(reach > 0, upper, np.where(reach < 0, lower, quantiles))


def _stale(estimated: Mask) -> list[Finding]:
    """Series that lack their last two readings or more."""
    samples, columns = (estimated[:, -1] & estimated[:, -2]).nonzero()
    last = estimated.shape[1] - 1 - rows_late(estimated[samples, :, columns])
    found = zip(samples.tolist(), columns.tolist(), last.tolist(), strict=True)
    return [Finding(sample, column, "stale", row) for sample, column, row in found]
