"""What a network is fed. B is the batch, N the series, W the window and H the horizon.

| feed | shape | holds |
|---|---|---|
| `window` | `[B, W, N]` | the readings, scaled and without gaps |
| `series` | `[N]` | each column's place in training, or the number after the last for a new one |
| `history` | `[B, N]` | the share of the window since the series' first reading; the default is 1 |
| `quantile_steps` | `[]` | how many steps get quantiles; the default is 0, which saves a fifth of the time |
| `calendar` | `[B, H, features]` | the default is 0, for no times |
| `known` | `[B, W + H, features]` | holidays and known series, if the model has any |
| `inputs` | `[B, N, W + H, features]` | likewise |
| `zero` | `[B, N]` | with either of those two, where a reading of 0 lies on the scale of `window` |
| `static` | `[B, N, features]` | the attributes, if the model has any |
"""

import numpy as np

from forecasting.models.calendar import calendar_features, count_calendar
from forecasting.models.known import attribute_features, input_features, known_features
from forecasting.models.scaled import Screened
from forecasting.runtimes import Feeds
from forecasting.spec import Spec

# The axis of the series, in each feed that has one.
SERIES_AXES = {"window": 2, "series": 0, "history": 1, "inputs": 1, "zero": 1, "static": 1}


def feeds_of(spec: Spec, screened: Screened) -> Feeds:
    """Those that are left out have their defaults."""
    batch, series, inputs = screened
    feeds: Feeds = {"window": inputs.windows}
    if series.spec is not spec:
        feeds["series"] = series.identities
    if inputs.estimated is not None and inputs.estimated[:, 0].any():
        first = np.where(inputs.estimated.all(1), spec.window, inputs.estimated.argmin(1))
        feeds["history"] = (1 - first / spec.window).astype(np.float32)
    if spec.calendar and batch.clock is not None:
        feeds["calendar"] = calendar_features(spec, batch.clock[:, spec.window :])
    if (known := known_features(spec, batch)) is not None:
        feeds["known"] = known
    if spec.inputs:
        feeds["inputs"] = input_features(spec, batch.inputs)
    if known is not None or spec.inputs:
        feeds["zero"] = inputs.scaled(np.zeros(inputs.windows[:, :1].shape))[:, 0]
    if spec.static:
        feeds["static"] = attribute_features(spec, batch.static)
    return feeds


def with_quantiles(spec: Spec, feeds: Feeds) -> Feeds:
    return feeds | {"quantile_steps": np.array(spec.horizon, np.int64)}


def default_feeds(spec: Spec) -> Feeds:
    feeds: Feeds = {"series": np.arange(len(spec.series), dtype=np.int64), "history": np.ones((1, 1), np.float32)}
    feeds["quantile_steps"] = np.array(0, np.int64)
    if features := count_calendar(spec):
        feeds["calendar"] = np.zeros((1, spec.horizon, features), np.float32)
    return feeds


def of_columns(feeds: Feeds, columns: slice) -> Feeds:
    return {
        name: values[(slice(None),) * SERIES_AXES[name] + (columns,)] if name in SERIES_AXES else values
        for name, values in feeds.items()
    }
