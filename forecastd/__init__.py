"""Train, load and call forecasting models.

model = forecastd.train(readings, name="load", horizon=24)
model = forecastd.load("load")
model.predict(readings, quantiles=[0.1, 0.9])
forecastd.Client("http://127.0.0.1:8000").forecast("load", readings)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forecastd.imports import check_not_hidden

if TYPE_CHECKING:
    from forecastd.client import Client, ServerError
    from forecastd.model import Model, load
    from forecastd.puller import pull
    from forecastd.trainer import TrainedModel, train
    from forecasting.errors import ForecastdError, InputError, NotFoundError, StoreError, TrainingError

__all__ = [
    "Client",
    "ForecastdError",
    "InputError",
    "Model",
    "NotFoundError",
    "ServerError",
    "StoreError",
    "TrainedModel",
    "TrainingError",
    "load",
    "pull",
    "train",
]

# A name is imported when it is first used, so that the command starts at once and each part loads only what it needs.
_MODULES = {
    "forecastd.client": ("Client", "ServerError"),
    "forecastd.model": ("Model", "load"),
    "forecastd.puller": ("pull",),
    "forecastd.trainer": ("TrainedModel", "train"),
    "forecasting.errors": ("ForecastdError", "InputError", "NotFoundError", "StoreError", "TrainingError"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            check_not_hidden("forecasting")
            if module in ("forecastd.model", "forecastd.puller", "forecastd.trainer"):
                check_not_hidden("model_store")
            globals()[name] = getattr(import_module(module), name)
            return globals()[name]
    raise AttributeError(f"module 'forecastd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
