"""Train a model and publish it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Unpack

from forecastd.imports import check_not_hidden
from forecastd.model import Device, Location, Model, open_store
from forecastd.sources import Source, TableKeywords, as_names, read
from forecasting.architectures import DEFAULT_ARCHITECTURE
from forecasting.errors import InputError
from forecasting.validation import validated
from model_store.catalog import check_name
from model_store.version import Version

Limits = tuple[float | None, float | None]


class TrainedModel(Model):
    """A version that has just been published."""

    def __init__(self, stored: Version, promoted: bool, reason: str) -> None:
        super().__init__(stored)
        self.promoted: bool = promoted
        """Whether it became the default, which servers answer with."""
        self.reason: str = reason
        """Why it did, or did not."""


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def train(
    readings: Source,
    *,
    name: str | None = None,
    model: str | None = None,
    from_: str | None = None,
    with_: str | None = None,
    window: int | None = None,
    horizon: int | None = None,
    split: Sequence[float] | None = None,
    max_minutes: float | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    device: Device = "auto",
    set: Mapping[str, Any] | None = None,
    promote: Literal["if-better", "always", "never"] = "if-better",
    calendar: bool | None = None,
    holidays: str | None = None,
    known: Sequence[str] = (),
    static: Sequence[str] = (),
    targets: Sequence[str] = (),
    bounds: Limits | Mapping[str | None, Limits] | None = None,
    refit: bool | None = None,
    screening: bool | None = None,
    store: Location = None,
    progress: Callable[[str], None] | None = to_stderr,
    **reading: Unpack[TableKeywords],
) -> TrainedModel:
    """Fit a model, backtest it, and publish it as a new version. Each flag of `forecastd train` is a keyword.

    Args:
        readings: A DataFrame, wide or long, or the path of a file.
        name: What to publish it under. The default is the architecture.
        model: The architecture: `dsanet` (the default), `cgmf`, `ridge`, `var`, `seasonal-naive` or `naive`.
        from_: `NAME` or `NAME:VERSION`, to start from that version's weights and settings.
        with_: `NAME` or `NAME:VERSION` of a pretrained model, to blend with. `none` stops `from_` from keeping one.
        window: How many rows a forecast reads. The default follows from the data.
        horizon: How many steps it gives. The default follows from the data.
        split: The shares of the rows for training, validation and test, such as `(0.6, 0.2, 0.2)`.
        max_minutes: The time for fitting. The default is 3, unless `max_steps` is given. `with_` takes as long again.
        max_steps: The steps of fitting. With `seed`, a run then repeats exactly.
        seed: For the random numbers.
        device: `auto` takes a CUDA GPU if there is one.
        set: Settings of the architecture, such as `{"width": 64}`. docs/models.md lists them.
        promote: When the new version becomes the default.
        calendar: Use the time of day, week and year. The default is yes, if it helps on validation rows.
        holidays: Use the public holidays of a region, such as `US` or `DE-BY`.
        known: What is known in advance, such as a planned price: series of a wide table, or columns of a long one.
        static: Columns of a long table that describe each series, such as its region.
        targets: Forecast only these series, and use the others as inputs.
        bounds: Keep forecasts within `(low, high)`, for all series or by name. Either may be None.
        refit: After the backtest, fit on all rows. The default is yes, unless `split` is given.
        screening: False takes every reading as it is, however wild, in training and in forecasts.
        store: A folder or `s3://bucket/prefix`. The default is `FORECASTD_STORE`, or else `./models`.
        progress: Called with each line of progress. The default prints it, and None is silent.
        **reading: How to read the readings, such as `timezone` or `missing_values`. docs/data.md lists them.

    Raises:
        InputError: The readings or an option cannot be used as given.
        TrainingError: Fitting gave no model that is fit to publish.
        StoreError: The store cannot be written.
    """
    check_not_hidden("training")
    from training.options import TrainOptions

    versions, parent = open_store(store), None
    if from_:
        parent_name, _, wanted = from_.partition(":")
        parent = versions.open(parent_name, wanted or None)
        if parent.manifest.spec.is_pretrained:
            raise InputError(f"`from_` needs a trained version, and {from_!r} is pretrained; to blend, give `with_`")
    model = model or (parent.manifest.spec.architecture if parent else DEFAULT_ARCHITECTURE)
    keywords = {
        "model": model,
        "name": check_name(name or (parent.manifest.name if parent else model)),
        "with_": with_,
        "window": window,
        "horizon": horizon,
        "split": split,
        "max_minutes": max_minutes,
        "max_steps": max_steps,
        "seed": seed,
        "device": device,
        "set": set or {},
        "promote": promote,
        "refit": refit,
        "screening": screening,
        "calendar": calendar,
        "holidays": holidays,
        "known": as_names(known),
        "static": as_names(static),
        "targets": as_names(targets),
        "bounds": {None: bounds} if isinstance(bounds, tuple | list) else bounds or {},
    }
    options = validated(TrainOptions, keywords)
    table = read(readings, reading, parent.manifest.spec if parent else None, options.known, options.static)

    # Only now, so that a mistake is reported before the seconds that importing torch takes.
    from training import pipeline

    stored, (promoted, reason) = pipeline.train(versions, table, options, progress or (lambda _: None), parent)
    return TrainedModel(stored, promoted, reason)
