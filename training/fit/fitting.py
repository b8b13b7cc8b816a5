"""Give any architecture its weights: solved for the baselines, learned for the networks."""

import copy
import math
import time
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import torch
from torch import nn

from forecasting.allocator import keep_freed_memory
from forecasting.arrays import Scaled, Tensors
from forecasting.errors import InputError
from forecasting.networks import Ridge, VectorAutoregression, build_network
from forecasting.networks.network import Network
from forecasting.networks.weights import load_weights
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec
from model_store.version import Version
from training.fit.blending import blend
from training.fit.descent import Outcome, descend
from training.fit.linear import baseline_maps, fit_ridge, fit_var
from training.fit.objective import Objective
from training.fit.precision import repeatable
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
    blend: dict[str, list[float]] | None = None


def fit(
    windows: Windows,
    split: Split,
    options: TrainOptions,
    parent: Version | None,
    ranks: Ranks,
    report: Callable[[str], None],
) -> Fitted:
    with repeatable(options.seed, ranks.device):
        return _fit(windows, split, options, parent, ranks, report)


def _fit(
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
    network = build_network(spec)
    ridge = fit_ridge(windows, split)
    if isinstance(network, Ridge):
        load_weights(network, {"map": ridge})
    elif isinstance(network, VectorAutoregression):
        load_weights(network, {"map": fit_var(windows, split)})
    if not isinstance(network, Network):
        return Fitted(network.eval(), ridge, 0, time.monotonic() - started, "solved")

    settings = spec.settings_as(NetworkSettings)
    if parent:
        _resume(network, parent.weights["network"], settings)
    chunks = windows.chunks(windows.origins(split.train, LEVEL_SERIES))
    network.preparation.levels.learn(torch.from_numpy(windows.scaled(chunk, split.train).windows) for chunk in chunks)
    network.to(ranks.device)
    # The ranks start from the same weights but must not drop out the same units.
    torch.manual_seed(options.seed + ranks.rank + 1)
    objective = Objective(windows, split.validation, ridge, ranks)
    share = CONTINUED if parent else 1.0
    planned = max(settings.epochs * (len(split.train) - spec.window) / settings.batch, FEWEST_STEPS)
    minutes = options.max_minutes or (math.inf if options.max_steps else DEFAULT_MINUTES)

    def descend_for(learner: Network, steps: int) -> Outcome:
        seconds = max(60 * minutes - ranks.mean(time.monotonic() - started)[0], 1e-3)
        schedule = Schedule(steps, seconds, share)
        return descend(learner, windows, split.train, objective, schedule, options.seed, ranks, report)

    allowed = options.max_steps or math.ceil(share * planned)
    network, steps, stopped_by = _learn(network, descend_for, allowed, report)
    seconds = time.monotonic() - started
    network.eval()
    shares = None
    if settings.blend:
        baselines = baseline_maps(spec, ridge)
        if spec.season == 1:
            del baselines["seasonal_naive"]
        chosen = blend(network, list(baselines.values()), objective, ranks).T.double().round(decimals=3)
        shares = dict(zip(("network", *baselines), chosen.tolist(), strict=True))
        report(_blend_in_words(shares, spec))
    return Fitted(network, ridge, steps, seconds, stopped_by, shares)


def _blend_in_words(shares: dict[str, list[float]], spec: Spec) -> str:
    means = {name.replace("network", spec.architecture): fmean(steps) for name, steps in shares.items()}
    parts = [f"{share:.0%} {name.replace('_', ' ')}" for name, share in means.items() if share >= 0.005]
    with_known = ", each with known inputs" if spec.known or spec.needs_times else ""
    return f"The validation rows chose a blend of {', '.join(parts)}{with_known}"


def _learn(
    network: Network, descend_for: Callable[[Network, int], Outcome], allowed: int, report: Callable[[str], None]
) -> tuple[Network, int, str]:
    """A run that stops early has its best weights from a high learning rate, and a short whole run may beat them."""
    spare = copy.deepcopy(network)
    first = descend_for(network, allowed)
    shorter = min(first.best_step // 2, allowed - first.steps)
    if first.stopped_by != "validation" or shorter < FEWEST_STEPS:
        return network, first.steps, first.stopped_by
    report(f"Fitting again with a schedule of {shorter} steps, to keep the better of the two")
    second = descend_for(spare, shorter)
    return spare if second.best_error < first.best_error else network, first.steps + second.steps, first.stopped_by


@torch.no_grad()
def _resume(network: Network, stored: Tensors, settings: NetworkSettings) -> None:
    try:
        load_weights(network, stored)
    except RuntimeError:
        raise InputError("with `from_`, `set` cannot change the size or the parts of the network") from None
    network.output.network_share.fill_(1)
    network.output.baselines.zero_()
    if not settings.ar:
        network.output.ar.zero_()
