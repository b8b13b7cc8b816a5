"""Small readings and tiny real models."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecasting.architectures import ARCHITECTURES
from forecasting.forecaster import Forecaster
from forecasting.models.trained import trained_model
from forecasting.query import make_query
from forecasting.readings import Readings, place_readings, write_csv
from forecasting.spec import Spec
from training.options import TrainOptions

SERIES = ("north", "south", "east")
WINDOW, HORIZON = 32, 4
START = np.datetime64("2026-01-01T00:00:00")
TINY = {"width": "16", "depth": "1", "channels": "8", "branch_width": "8", "batch": "32", "learning_rate": "0.005"}


def stamps(rows, first=0):
    return [f"{START + np.timedelta64(first + row, 'h')}Z" for row in range(rows)]


def waves(rows=1200, seed=0):
    """A daily cycle and noise. South repeats north's noise two hours later; east goes below zero."""
    noise = np.random.default_rng(seed).normal(size=(rows + 2, 3))
    cycle = np.sin(2 * np.pi * np.arange(rows) / 24)
    south = 50 + 5 * cycle + 2 * noise[:-2, 0] + 0.2 * noise[2:, 1]
    return np.column_stack([20 + 5 * cycle + 2 * noise[2:, 0], south, 3 * cycle + noise[2:, 2]]).round(3)


def readings_of(values, series=SERIES, timed=True, first=0):
    if not timed:
        return Readings(np.array(values, float), tuple(series), None)
    return place_readings(np.array(values, float), series, timestamps=stamps(len(values), first))


def csv_of(values, series=SERIES, first=0):
    rows = ([stamp, *row] for stamp, row in zip(stamps(len(values), first), values.tolist(), strict=True))
    return write_csv(["time", *series], rows)


def frame_of(values, series=SERIES):
    return pd.DataFrame(values, pd.date_range(START, periods=len(values), freq="h", tz="UTC", name="time"), series)


def long_frame_of(wide):
    return wide.rename_axis("ds").melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()


def tiny_settings(architecture):
    return {name: value for name, value in TINY.items() if name in ARCHITECTURES[architecture].settings.model_fields}


def tiny_options(architecture, name=None, **changes):
    settings = tiny_settings(architecture) | changes.pop("settings", {})
    defaults = {"window": WINDOW, "horizon": HORIZON, "max_steps": 150, "device": "cpu", "refit": False}
    return TrainOptions(model=architecture, name=name or architecture, set=settings, **defaults | changes)


def train_tiny(store, architecture, readings=None, name=None, parent=None, **changes):
    from training.pipeline import train

    options = tiny_options(architecture, name, **changes)
    return train(store, readings or readings_of(waves()), options, lambda _: None, parent)


def fit_tiny(architecture, readings=None, ranks=None, **changes):
    """A fitted network with its windows and split, for tests that need no export."""
    import torch

    from training.fit.fitting import Fitting
    from training.fit.ranks import Ranks
    from training.plan.planning import plan_new

    options = tiny_options(architecture, **changes)
    plan = plan_new(readings or readings_of(waves()), options, None)
    fitted = Fitting(options, ranks or Ranks(0, 1, torch.device("cpu")), lambda _: None).first(plan)
    return fitted, fitted.windows, plan.split


def forecast_of(forecaster, values, series=SERIES, timed=True, **options):
    query = make_query(forecaster.spec, readings_of(values, series, timed), **options)
    return forecaster.forecast([query])[0]


def copy_version(source, architecture, target, name="m", **changes):
    """Publish a version of one store in another, without training again."""
    version = source.open(architecture)
    in_spec = {field: changes.pop(field) for field in list(changes) if field in Spec.model_fields}
    changes["spec"] = version.manifest.spec.model_copy(update=in_spec)
    return target.publish(name, replace(version, manifest=version.manifest.model_copy(update=changes))).version


def in_torch(version, device="cpu"):
    """The version as a GPU server runs it."""
    from forecasting.runtimes.torch_runtime import TorchRuntime

    spec = version.manifest.spec
    runtime = TorchRuntime.from_weights(spec, version.weights["network"], device)
    return Forecaster(trained_model(spec, runtime, version.weights["network"], version.weights["intervals"]))
