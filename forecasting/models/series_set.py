"""The series of one request, which may be only some of a model's, and new ones."""

from typing import Any

import numpy as np

from forecasting.models.bounds import Bounds
from forecasting.models.screening import Screening
from forecasting.spec import Habits, Scaling, Spec

# A new series is treated as one that was absent in training: each window gives its scale.
NEW_SERIES = {"never_negative": True, "often_flat": True}


class SeriesSet:
    def __init__(self, spec: Spec, series: tuple[str, ...]) -> None:
        places = spec.places
        self.identities = np.array([places.get(name, len(places)) for name in series], np.int64)
        """Each one's column in training. A new one has the number after the last."""
        self.spec = spec if series == spec.series else self._narrowed(spec, series)
        self.screen = Screening(self.spec)
        self.bounds = Bounds(self.spec)

    def _narrowed(self, spec: Spec, series: tuple[str, ...]) -> Spec:
        columns, new = self.identities.tolist(), len(spec.series)

        def of_these(measures: Scaling | Habits) -> Any:
            taken = {
                field: tuple(NEW_SERIES.get(field, 0.0) if column == new else values[column] for column in columns)
                for field, values in measures
                if values
            }
            return measures.model_copy(update=taken)

        changes = {"series": series, "targets": spec.targets_among(series), "scaling": of_these(spec.scaling)}
        changes["habits"] = spec.habits and of_these(spec.habits)
        if spec.bounds_for_all:
            changes["bounds"] = {name: spec.bounds.get(name, spec.bounds_for_all) for name in series}
        return spec.model_copy(update=changes)
