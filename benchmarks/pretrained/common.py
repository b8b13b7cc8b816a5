"""The real Chronos-2, in a store and in chronos-forecasting. Both fetch it from the model hub the first time."""

import forecastd
from benchmarks.common import WORK

STORE = WORK / "pretrained"
PAGE = "pretrained.md"


def pulled():
    return forecastd.pull(store=STORE)


def pipeline(dtype="float32"):
    import torch

    from training.pretrained.pulling import open_checkpoint
    from training.pretrained.source import from_hub

    torch.set_num_threads(1)
    return open_checkpoint(from_hub("amazon/chronos-2", None)[0], getattr(torch, dtype))
