"""A version that is in memory and has made a trial forecast."""

import math
import time
from dataclasses import dataclass

from forecasting.errors import DamagedVersionError
from forecasting.forecaster import Forecaster
from forecasting.runtimes import Device
from forecasting.spec import Spec
from model_store.manifest import Manifest
from model_store.version import Version

# Series per run of the network. On a CPU, more leave the processor's cache and run no faster.
BATCH_SERIES = {"cpu": 600, "cuda": 16_384}
# Below this width, waking a second thread costs more than it saves.
THREADED_FROM = 300


@dataclass(frozen=True, eq=False)
class ServedModel:
    manifest: Manifest
    forecaster: Forecaster
    seconds: float
    """What one forecast costs. Infinite for a slow model, whose cost depends on the request."""
    batch_size: int
    size: int


def batch_size(device: Device, width: int) -> int:
    return max(BATCH_SERIES[device] // width, 1)


def load(version: Version, device: Device, threads: int) -> ServedModel:
    manifest = version.manifest
    width = len(manifest.spec.series)
    try:
        forecaster = version.forecaster(device, _threads_for(manifest.spec, threads))
        forecaster.try_out((0.5,))
        seconds = math.inf if manifest.spec.is_slow else _trial_seconds(forecaster)
    except Exception as error:
        raise DamagedVersionError(
            f"version {manifest.version} of {manifest.name!r} failed its trial forecast: {str(error)[:200]}"
        ) from error
    if manifest.spec.is_slow:
        return ServedModel(manifest, forecaster, seconds, 1, 2 * len(version.onnx))
    # Weights are held packed and plain; attention between all pairs is most of the working memory.
    return ServedModel(manifest, forecaster, seconds, batch_size(device, width), 2 * len(version.onnx) + 16 * width**2)


def _threads_for(spec: Spec, threads: int) -> int:
    if spec.is_slow:
        # One core is left to the other models.
        return max(threads - 1, 1)
    return threads if len(spec.series) >= THREADED_FROM else 1


def _trial_seconds(forecaster: Forecaster) -> float:
    started = time.thread_time()
    forecaster.try_out()
    return time.thread_time() - started
