"""Chronos-2 as a `Model`: it screens each window, reads as much of it as the work allows, and bounds the forecast."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from forecasting.arrays import Mask, Units
from forecasting.errors import InputError
from forecasting.models.far import far_rows
from forecasting.models.interface import Batch, Finding, Prediction
from forecasting.models.scaler import SPREAD_OF_ONE
from forecasting.pretrained.chronos import Network
from forecasting.pretrained.floors import onto_floors
from forecasting.pretrained.groups import count_channels, forecast_groups
from forecasting.pretrained.inputs import known_inputs
from forecasting.pretrained.work import rows_to_read
from forecasting.readings import Input
from forecasting.spec import Spec


class PretrainedModel:
    runtime_name, device = "onnxruntime", "cpu"

    def __init__(self, spec: Spec, network: Network, screens: bool = True) -> None:
        """`spec` is its own, or that of a trained model whose batches it is to take."""
        self.spec, self.network, self._screens = spec, network, screens

    def predict(self, batch: Batch, levels: Sequence[float] = ()) -> Prediction:
        windows, series = np.array(batch.windows), batch.series or self.spec.series
        findings = _remove_wild(windows) if self._screens else []
        found = np.stack([self._quantiles(batch, sample, window) for sample, window in enumerate(windows)], axis=1)
        found = np.tensordot(_interpolation([0.5, *levels], self.network.settings.levels), found, 1)
        found = onto_floors(found, windows).clip(*self._bounds(series, windows))
        findings += _stale_or_stuck(windows, ~self._is_known(batch))
        return Prediction(found[0], found[1:] if levels else None, np.isnan(windows).sum(1, np.int32), findings)

    def relations(self, batch: Batch) -> Units:
        raise InputError("an explanation needs a trained CGMF or DSANet; Chronos-2 gives none")

    def _is_known(self, batch: Batch) -> Mask:
        """Which columns are known in advance. If the spec names no series, they are the last."""
        series, count = batch.series or self.spec.series, 0 if batch.known is None else batch.known.shape[-1]
        return np.isin(series, self.spec.known if self.spec.series else series[len(series) - count :])

    def _quantiles(self, batch: Batch, sample: int, window: Units) -> Units:
        """`[levels, steps, series]` at the network's own levels. NaN for a series that is known or has no reading."""
        rows, steps, is_known = len(window), batch.horizon or self.spec.horizon, self._is_known(batch)
        found = np.full((len(self.network.settings.levels), steps, len(is_known)), np.nan)
        present = ~np.isnan(window) & ~is_known
        if not len(columns := np.flatnonzero(present.any(0))):
            return found
        coming = np.empty((steps, 0)) if batch.known is None else batch.known[sample, rows : rows + steps]
        inputs = [Input(values[sample][: rows + steps, columns], names) for values, names in batch.inputs.values()]
        shared, own = known_inputs(window[:, columns], np.vstack([window[:, is_known], coming]), inputs)

        channels = count_channels(len(columns), shared.shape[1], own.shape[2])
        begun = rows - int(present.any(1).argmax())
        first = rows - rows_to_read(channels, begun, steps)
        past = window[first:, columns]
        quantiles = np.sort(forecast_groups(self.network, past, shared[first:], own[first:]), axis=0)
        if not np.isfinite(quantiles).all():
            raise InputError("the readings are too large to give a finite forecast")
        # This also leaves a series without a forecast if all of its readings are older than the rows that were read.
        lowest, highest = np.fmin.reduce(past), np.fmax.reduce(past)
        # One reading shows no spread, but that does not make the series a constant.
        spread = SPREAD_OF_ONE * np.abs(lowest) * ((~np.isnan(past)).sum(0) == 1)
        places = np.array([NormalDist().inv_cdf(level) for level in self.network.settings.levels])
        found[..., columns] = np.where(highest > lowest, quantiles, lowest + places[:, None, None] * spread)
        return found

    def _bounds(self, series: tuple[str, ...], windows: Units) -> tuple[Units, Units]:
        """Those that were set. Without a lower one, a series with no negative reading is never forecast negative."""
        for_all = self.spec.bounds_for_all or (None, None)
        lowest, highest = np.array([self.spec.bounds.get(name, for_all) for name in series], float).T
        by_readings = np.where((windows < 0).any(1, keepdims=True), -np.inf, 0)
        highest = np.nan_to_num(highest, nan=np.inf)
        return np.where(np.isnan(lowest), by_readings, lowest), highest


def _interpolation(wanted: Sequence[float], levels: Sequence[float]) -> Units:
    """`[wanted, levels]`: the weights that draw a straight line between neighbouring quantiles."""
    return np.array([np.interp(wanted, levels, one) for one in np.eye(len(levels))]).T


def _remove_wild(windows: Units) -> list[Finding]:
    findings = []
    for sample, column in np.ndindex(len(windows), windows.shape[2]):
        rows = far_rows(windows[sample, :, column])[0]
        windows[sample, rows, column] = np.nan
        findings += [Finding(sample, column, "wild", row) for row in rows.tolist()]
    return findings


def _stale_or_stuck(windows: Units, is_forecast: Mask) -> list[Finding]:
    """Series that lack their last two readings or more, and those that have never moved."""
    present = ~np.isnan(windows)
    last = np.where(present.any(1), windows.shape[1] - 1 - present[:, ::-1].argmax(1), -1)
    stale = np.asarray(~present[:, -2:].any(1))
    stuck = ~stale & (present.sum(1) > 1) & (np.fmin.reduce(windows, 1) == np.fmax.reduce(windows, 1))
    rows = np.where(stale, last, present.argmax(1))
    return [
        Finding(sample, column, "stale" if stale[sample, column] else "stuck", int(rows[sample, column]))
        for sample, column in np.argwhere((stale | stuck) & is_forecast).tolist()
    ]
