"""Backtest a blend beside each of its parts, without running Chronos-2 twice on one window, and time each."""

import hashlib
import time
from collections.abc import Mapping

from forecasting.arrays import Units
from forecasting.models.interface import Model
from forecasting.models.intervals import DECILES
from forecasting.pretrained.blend import Blend
from forecasting.pretrained.chronos import Channels, Network
from forecasting.pretrained.model import PretrainedModel
from training.evaluate.backtest import Backtest
from training.windows import Windows

TRAINED, PRETRAINED = "trained", "pretrained"
MOST_BYTES = 1 << 30
TRIALS = 5


class Remembering:
    """Chronos-2, keeping its answers."""

    def __init__(self, network: Network) -> None:
        self.settings, self._network = network.settings, network
        self._answers: dict[bytes, tuple[Units, float]] = {}
        self._bytes = 0
        self.seconds_saved = 0.0

    def quantiles(self, channels: Channels) -> Units:
        key = hashlib.sha256(b"".join(str(part.shape).encode() + part.tobytes() for part in channels)).digest()
        if key in self._answers:
            answer, seconds = self._answers[key]
            self.seconds_saved += seconds
            return answer
        started = time.perf_counter()
        answer = self._network.quantiles(channels)
        if self._bytes + answer.nbytes <= MOST_BYTES:
            self._answers[key] = answer, time.perf_counter() - started
            self._bytes += answer.nbytes
        return answer


def remembering(model: Model) -> Model:
    """Makes its Chronos-2, if it has one, keep its answers."""
    if pretrained := _pretrained_in(model):
        pretrained.network = Remembering(pretrained.network)
    return model


def parts_of(model: Model) -> dict[str, Model]:
    return {TRAINED: model.trained, PRETRAINED: model.pretrained} if isinstance(model, Blend) else {}


def costs_of(models: Mapping[str, Model], backtest: Backtest) -> dict[str, float]:
    """For each, the seconds that one forecast of all series takes on this machine, with quantiles."""
    return {label: float(f"{_cost_of(model, backtest):.3g}") for label, model in models.items()}


def _cost_of(model: Model, backtest: Backtest) -> float:
    batch = Windows(model.spec, backtest.readings).cut(backtest.origins[-1:], backtest.rows).batch
    pretrained = _pretrained_in(model)
    memory = pretrained.network if pretrained and isinstance(pretrained.network, Remembering) else None

    def clock() -> float:
        return time.perf_counter() + (memory.seconds_saved if memory else 0)

    times = []
    for _ in range(1 if pretrained else TRIALS):
        started = clock()
        model.predict(batch._replace(horizon=backtest.horizon), DECILES)
        times.append(clock() - started)
    return min(times)


def _pretrained_in(model: Model) -> PretrainedModel | None:
    model = model.pretrained if isinstance(model, Blend) else model
    return model if isinstance(model, PretrainedModel) else None
