"""A stored version, for forecasts and backtests in this process."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack

import pandas as pd

from forecastd.imports import check_not_hidden
from forecastd.sources import ReadKeywords, Source, query_of
from forecastd.tables import forecast_table
from forecasting.forecaster import Forecaster
from forecasting.runtimes import choose_device
from model_store.store import Store
from model_store.version import Version

if TYPE_CHECKING:
    from forecastd.evaluation import Evaluation

Device = Literal["auto", "cpu", "cuda"]
Location = str | os.PathLike[str] | None


def load(name: str, store: Location = None, version: int | str | None = None, *, device: Device = "cpu") -> Model:
    """Open a stored model. This needs no torch, unless it is to run on a GPU.

    Args:
        name: The name that it was published under.
        store: A folder or `s3://bucket/prefix`. The default is `FORECASTD_STORE`, or else `./models`.
        version: A number or an alias. The default is the alias `default`.
        device: Where it runs. `auto` takes a CUDA GPU if there is one.
    """
    return Model(open_store(store).open(name, version), device)


def open_store(location: Location) -> Store:
    return Store(os.fspath(location or os.environ.get("FORECASTD_STORE") or "./models"))


class Model:
    """One version of a model, from `load`, `train` or `pull`.

    Its methods take readings as a DataFrame, wide or long, or as the path of a file, and read them as the training
    data was read. Keywords such as `timezone` say what differs. Tables come back long.
    """

    def __init__(self, stored: Version, device: Device = "cpu") -> None:
        self.stored, self.spec = stored, stored.manifest.spec
        self.name: str = stored.manifest.name
        self.version: int = stored.manifest.version
        self.series: tuple[str, ...] = self.spec.targets
        """The series that it forecasts. A pretrained model has none of its own, and takes any."""
        self.window: int = self.spec.window
        """How many rows a forecast reads."""
        self.horizon: int = self.spec.horizon
        """The most steps that it can forecast."""
        self.season: int = self.spec.season
        """The rows in the cycle that seasonal naive repeats, and that MASE is scaled by."""
        self.device = choose_device(device)

    def __repr__(self) -> str:
        shape = f"{len(self.series) or 'any'} series, window {self.window}, horizon {self.horizon}"
        return f"<forecastd {self.spec.architecture} {self.name!r} version {self.version}: {shape}>"

    @property
    def manifest(self) -> dict[str, Any]:
        """All that the store records of this version: its settings, data, blend and backtest."""
        return self.stored.manifest.document()

    @cached_property
    def forecaster(self) -> Forecaster:
        return self.stored.forecaster(self.device)

    def predict(
        self,
        readings: Source,
        *,
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        **reading: Unpack[ReadKeywords],
    ) -> pd.DataFrame:
        """Forecast the steps after the last row.

        Args:
            readings: The newest `window` rows are read. Coming values of known series are last rows with the
                others empty.
            horizon: How many steps. The default is all that a trained model gives. For a pretrained one, it is as
                many as there are coming rows, or else follows from the frequency.
            quantiles: Levels from 0.01 to 0.99.

        Returns:
            The columns `unique_id`, `ds` and `forecast`, then one such as `q0.1` for each quantile.
            `attrs["notes"]` lists what was repaired or looked wrong in the readings.
        """
        past, query = query_of(self.spec, readings, horizon, quantiles, reading)
        [forecast] = self.forecaster.forecast([query])
        table = forecast_table(readings, past, forecast.series, forecast.points, forecast.quantiles, forecast.notes)
        table.attrs["version"] = self.version
        return table

    def backtest(
        self,
        readings: Source,
        *,
        every: int | None = None,
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        split: Sequence[float] | None = None,
        against: Sequence[Model] = (),
        **reading: Unpack[ReadKeywords],
    ) -> pd.DataFrame:
        """Forecast the rows that the model has not learned from, as it would have at the time.

        Args:
            readings: Those rows, and at least `window` rows before them.
            every: Forecast from one row in so many. The default is all, or with Chronos-2 about a minute's worth.
            horizon: For a pretrained model, how many steps. The default is that of `train`.
            quantiles: Levels from 0.01 to 0.99.
            split: Three shares, as in training. Only the last part is forecast.
            against: Other versions, to be run on the same rows. Columns are then named `v1`, `v1 q0.1` and so on.

        Returns:
            The columns of `predict`, with `cutoff`, the last row that the forecast read, and `y`, the reading.
        """
        return self._evaluation(readings, against, reading, every=every, horizon=horizon, split=split).forecasts(
            quantiles
        )

    def evaluate(
        self,
        readings: Source,
        *,
        every: int | None = None,
        horizon: int | None = None,
        by_series: bool = False,
        split: Sequence[float] | None = None,
        against: Sequence[Model] = (),
        **reading: Unpack[ReadKeywords],
    ) -> pd.DataFrame:
        """Score the forecasts that `backtest` gives, beside those of naive, seasonal naive and ridge.

        Returns:
            A row for each method, or with `by_series` for each method and series, and a column for each score.
        """
        evaluation = self._evaluation(readings, against, reading, every=every, horizon=horizon, split=split)
        return evaluation.series_table() if by_series else evaluation.table()

    def _evaluation(self, source: Source, others: Sequence[Model], reading: ReadKeywords, **asked: Any) -> Evaluation:
        check_not_hidden("training")
        from forecastd.evaluation import Evaluation

        return Evaluation([self, *others], source, asked, reading)
