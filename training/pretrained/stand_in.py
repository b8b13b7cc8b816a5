"""Let a pretrained version be backtested as a trained one is: on the same series, steps and rows, with baselines."""

from dataclasses import replace

from forecasting.errors import InputError
from forecasting.pretrained.work import rows_to_read
from forecasting.readings import Readings
from forecasting.spec import Encoding, Spec
from model_store.version import Version
from training.evaluate.origins import channels_in


def standing_in(version: Version, like: Spec, readings: Readings) -> Version:
    """With the series, known inputs, horizon and bounds of `like`. A trained version stays as it is."""
    if not (own := version.manifest.spec).is_pretrained:
        return version
    if like.horizon > own.horizon:
        raise InputError(f"{own.architecture} forecasts at most {own.horizon} steps; found {like.horizon}")
    changes = {
        "architecture": own.architecture,
        "settings": own.settings,
        "any_series": True,
        "inputs": {name: Encoding(categories=each.categories) for name, each in readings.inputs.items()},
        "static": {},
        "habits": None,
    }
    spec = like.unblended.model_copy(update=changes)
    spec = spec.model_copy(update={"window": rows_to_read(channels_in(spec, readings), own.window, spec.horizon)})
    return replace(version, manifest=version.manifest.model_copy(update={"spec": spec}))
