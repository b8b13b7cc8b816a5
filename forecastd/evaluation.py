"""One backtest of one or more versions, as scores and as forecasts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from forecastd.model import Model
from forecastd.sources import ReadKeywords, Source, as_levels, read
from forecastd.tables import long_table, value_columns
from forecasting.errors import TooLargeError
from forecasting.models import interface
from forecasting.models.intervals import check_levels
from forecasting.readings.wording import count
from forecasting.scores import Scorer, Scores
from forecasting.validation import validated
from training.evaluate.evaluation import backtest_of
from training.options import BacktestOptions
from training.pretrained.parts import costs_of, parts_of, remembering

# About 1.6 GB of numbers, and a few times that while the table is put together.
MOST_TABLE_CELLS = 200_000_000


class Evaluation:
    def __init__(
        self, models: Sequence[Model], source: Source, asked: Mapping[str, Any], reading: ReadKeywords
    ) -> None:
        """`asked` has the fields of `BacktestOptions`."""
        options = validated(BacktestOptions, dict(asked))
        one_name = len({model.name for model in models}) == 1
        labelled = {f"v{m.version}" if one_name else f"{m.name}:{m.version}": m for m in models}
        self.models = labelled if len(labelled) > 1 else {"model": models[0]}
        self._source = source
        # Series that only a later version has must be read too.
        widest = max(models, key=lambda model: len(model.spec.series))
        stored = [model.stored for model in self.models.values()]
        chosen, self.backtest, self._baselines = backtest_of(stored, read(source, reading, widest.spec), options)
        self.readings = self.backtest.readings
        self.notes = list(self.readings.notes)
        for (label, model), version in zip(list(self.models.items()), chosen, strict=True):
            if version is not model.stored:
                self.models[label] = Model(version, model.device)
            if version.manifest.trained_until != model.stored.manifest.trained_until:
                self.notes.append(
                    f"Version {model.version} was refitted on all of these rows, so it is shown as it was before "
                    f"that, having learned up to {version.manifest.trained_until.time or 'the test rows'}."
                )
        self._is_slow = any(model.spec.is_slow for model in self.models.values())
        if self._is_slow and options.every is None:
            origins = count(len(self.backtest.origins), "origin")
            self.notes.append(f"Chronos-2 is slow, so this backtest has {origins}. Give `every` to choose them.")

    @cached_property
    def _methods(self) -> dict[str, interface.Model]:
        """The versions, and the parts of a blend that is evaluated alone."""
        # A model's own forecaster must not go on remembering, so a slow one is opened again.
        methods = {
            label: remembering(model.stored.model(model.device)) if model.spec.is_slow else model.forecaster.model
            for label, model in self.models.items()
        }
        return methods | (parts_of(methods["model"]) if "model" in methods else {})

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        scorers = {label: self.backtest.score(method) for label, method in self._methods.items()}
        return scorers | self.backtest.score_baselines(*self._baselines)

    def costs(self) -> dict[str, float]:
        """By method, the seconds that a forecast takes. Only where one is slow, as the rest take next to none."""
        return costs_of(self._methods, self.backtest) if self._is_slow else {}

    def scores(self) -> dict[str, Scores]:
        """By method, for each step."""
        return {method: scorer.scores() for method, scorer in self._scorers.items()}

    def series_scores(self) -> dict[str, dict[str, dict[str, float | None]]]:
        """By method and series."""
        targets = self.backtest.targets
        return {method: dict(zip(targets, s.by_series(), strict=True)) for method, s in self._scorers.items()}

    def table(self) -> pd.DataFrame:
        means = {method: {m: s.overall(m) for m in Scores.model_fields} for method, s in self.scores().items()}
        table = pd.DataFrame.from_dict(means, "index", float).rename_axis("method")
        if costs := self.costs():
            table["seconds"] = pd.Series(costs)
        return self._noted(table)

    def series_table(self) -> pd.DataFrame:
        tables = {method: pd.DataFrame.from_dict(s, "index", float) for method, s in self.series_scores().items()}
        return self._noted(pd.concat(tables, names=["method", "unique_id"]))

    def forecasts(self, quantiles: Sequence[float]) -> pd.DataFrame:
        backtest, levels = self.backtest, as_levels(quantiles)
        check_levels(levels)
        rows = len(backtest.origins) * backtest.horizon * len(backtest.targets)
        if (cells := rows * (4 + len(self.models) * (1 + len(levels)))) > MOST_TABLE_CELLS:
            raise TooLargeError(
                f"a table of forecasts may have {MOST_TABLE_CELLS:,} cells; this would have {cells:,}. "
                f"Forecast from fewer rows, as with `every={backtest.horizon}`"
            )
        columns = {}
        for label in self.models:
            parts = list(backtest.forecasts(self._methods[label], levels))
            columns["y"] = np.concatenate([part.truth for part in parts])
            points = np.concatenate([part.points for part in parts])
            spread = [part.quantiles for part in parts if part.quantiles is not None]
            by_level = {level: np.concatenate([each[place] for each in spread]) for place, level in enumerate(levels)}
            columns |= value_columns(points, by_level, label if len(self.models) > 1 else None)
        table = long_table(self._source, self.readings, backtest.targets, backtest.origins, columns)
        # Scores leave out a cell without a reading or a forecast, and so must whoever scores this table.
        return self._noted(table.dropna(ignore_index=True))

    def _noted(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs["notes"] = self.notes
        return table
