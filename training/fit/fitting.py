"""Give any architecture its weights: solved for the baselines, learned for the networks."""

import copy
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn

from forecasting.allocator import keep_freed_memory
from forecasting.arrays import Scaled, Tensors
from forecasting.errors import InputError
from forecasting.networks import build_network, load_weights
from forecasting.networks.frame import Frame
from model_store.version import Version
from training.evaluate.backtest import baseline_maps
from training.fit.blending import blend
from training.fit.descent import Outcome, descend
from training.fit.linear import fit_ridge, fit_var
from training.fit.objective import Objective
from training.fit.ranks import Ranks
from training.fit.schedule import Schedule
from training.options import TrainOptions
from training.plan.split import Split
from training.windows import Windows

DEFAULT_MINUTES = 3.0
FEWEST_STEPS = 300
# Going on from a stored version takes this share of the usual steps and learning rate.
CONTINUED = 0.25
LEVEL_SERIES = 200_000


class Fitted(NamedTuple):
    network: nn.Module
    ridge: Scaled
    steps: int
    seconds: float
    stopped_by: str


def fit(
    windows: Windows,
    split: Split,
    options: TrainOptions,
    parent: Version | None,
    ranks: Ranks,
    report: Callable[[str], None],
) -> Fitted:
    started = time.monotonic()
    spec = windows.spec
    keep_freed_memory(128 << 20)
    torch.manual_seed(options.seed)
    network = build_network(spec)
    ridge = fit_ridge(windows, split)
    baselines = baseline_maps(windows, ridge)
    if not isinstance(network, Frame):
        solved = (
            fit_var(windows, split) if spec.architecture == "var" else baselines[spec.architecture.replace("-", "_")]
        )
        return Fitted(load_weights(network, {"map": solved}).eval(), ridge, 0, time.monotonic() - started, "solved")

    if parent:
        _resume(network, parent.weights["network"])
    chunks = windows.chunks(windows.origins(split.train, LEVEL_SERIES))
    network.levels.learn(torch.from_numpy(windows.scaled(chunk, split.train).windows) for chunk in chunks)
    network.to(ranks.device)
    network.low_precision = spec.settings.bfloat16 and _bfloat16_is_faster(ranks.device)
    # The ranks start from the same weights but must not drop out the same units.
    torch.manual_seed(options.seed + ranks.rank + 1)
    objective = Objective(windows, split.validation, ridge, ranks)
    share = CONTINUED if parent else 1.0
    planned = max(spec.settings.epochs * (len(split.train) - spec.window) / spec.settings.batch, FEWEST_STEPS)
    minutes = options.max_minutes or (math.inf if options.max_steps else DEFAULT_MINUTES)

    def descend_for(learner: Frame, steps: int) -> Outcome:
        seconds = max(60 * minutes - ranks.mean(time.monotonic() - started)[0], 1e-3)
        schedule = Schedule(steps, seconds, share)
        return descend(learner, windows, split.train, objective, schedule, options.seed, ranks, report)

    allowed = options.max_steps or math.ceil(share * planned)
    network, steps, stopped_by = _learn(network, descend_for, allowed, report)
    seconds = time.monotonic() - started
    network.eval().low_precision = False
    if spec.settings.blend:
        if spec.season == 1:
            del baselines["seasonal_naive"]
        shares = blend(network, list(baselines.values()), objective, ranks).mean(0).tolist()
        names = (spec.architecture, *(name.replace("_", " ") for name in baselines))
        parts = [f"{share:.0%} {name}" for name, share in zip(names, shares, strict=True) if share >= 0.005]
        report(
            f"The validation rows chose a blend of {', '.join(parts)}"
            + (", each with known inputs" if network.known else "")
        )
    return Fitted(network, ridge, steps, seconds, stopped_by)


def _learn(
    network: Frame, descend_for: Callable[[Frame, int], Outcome], allowed: int, report: Callable[[str], None]
) -> tuple[Frame, int, str]:
    """A run that stops early has its best weights from a high learning rate, and a short whole run may beat them."""
    spare = copy.deepcopy(network)
    first = descend_for(network, allowed)
    shorter = min(first.best_step // 2, allowed - first.steps)
    if first.stopped_by != "validation" or shorter < FEWEST_STEPS:
        return network, first.steps, first.stopped_by
    report(f"Fitting again with a schedule of {shorter} steps, to keep the better of the two")
    second = descend_for(spare, shorter)
    return spare if second.best_error < first.best_error else network, first.steps + second.steps, first.stopped_by


def _resume(network: Frame, stored: Tensors) -> None:
    try:
        load_weights(network, stored)
    except RuntimeError:
        raise InputError("with `from_`, `set` cannot change the size or the parts of the network") from None
    network.trust.fill_(1)
    network.fallback.zero_()


def _bfloat16_is_faster(device: torch.device) -> bool:
    """On a CPU without the instructions it is emulated, slowly; on a GPU these networks are too small to gain."""
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
