"""What every model takes and gives. Values are in the user's units."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Clock, Units
from forecasting.readings import Input
from forecasting.spec import Spec


class Batch(NamedTuple):
    windows: Units | Sequence[Units]
    """`[batch, rows, series]`, with no more rows than the model's window. NaN is a missing reading."""
    known: Units | None = None
    """`[batch, rows + steps, known series]`, for a model that has any."""
    clock: Clock | None = None
    """`[batch, rows + steps]`: the wall-clock times, for a model that reads the calendar."""
    series: tuple[str, ...] | None = None
    """The names of the columns. The default is all of the model's series."""
    inputs: Mapping[str, Input] = {}
    """`[batch, rows + steps, series]` each."""
    static: Mapping[str, Input] = {}
    """`[batch, series]` each."""
    horizon: int | None = None
    """The steps that are wanted. A model may give more."""


class Finding(NamedTuple):
    """Something in one series of one window that its caller should know of."""

    sample: int
    column: int
    kind: Literal["wild", "shift", "slump", "stuck", "leap", "stale"]
    row: int
    """In that order: the wild reading, the last at another level or size, the first of the same value, and for the
    rest the last reading, or -1 if there is none.
    """


class Prediction(NamedTuple):
    """A series with no reading in its window is NaN."""

    points: Units
    """`[batch, steps, series]`."""
    quantiles: Units | None
    """`[levels, batch, steps, series]`."""
    filled: NDArray[np.int32] | None
    """`[batch, series]`: how many readings were missing."""
    findings: Sequence[Finding] = ()


class Model(Protocol):
    spec: Spec
    runtime_name: str
    device: str

    def predict(self, batch: Batch, levels: Sequence[float] = ()) -> Prediction:
        """Points, and quantiles at `levels`, within the spec's bounds. No window's forecast depends on another."""

    def relations(self, batch: Batch) -> Units:
        """`[series, series]`: how much each row leaned on each column, for a batch of one window."""
