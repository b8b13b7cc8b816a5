"""Give any architecture its weights: solved for the baselines, learned for the networks.

The first fit leaves the validation and test rows out, and is the one that the backtest scores. A refit then goes on
in two stages. The first adds the validation rows, and is checked, blended and calibrated on the test rows, which are
the newest that it has not seen. The second adds those too, and keeps those choices.
"""

import copy
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn

from forecasting.allocator import keep_freed_memory
from forecasting.arrays import Tensors
from forecasting.errors import InputError
from forecasting.networks import Ridge, VectorAutoregression, build_network
from forecasting.networks.network import Network
from forecasting.networks.weights import load_weights, weights_of
from forecasting.settings import NetworkSettings
from training.fit.blending import Blend, blend_in_words, choose_blend, set_blend
from training.fit.descent import Outcome, descend
from training.fit.linear import Solution, baseline_maps, fit_ridge, fit_var
from training.fit.objective import Objective
from training.fit.precision import repeatable
from training.fit.ranks import Ranks
from training.fit.schedule import Schedule
from training.options import TrainOptions
from training.plan.planning import Plan
from training.plan.split import Split
from training.windows import Windows

DEFAULT_MINUTES = 3.0
FEWEST_STEPS = 300
LEVEL_SERIES = 200_000
# Going on from a stored version takes this share of the usual steps and learning rate.
CONTINUED = 0.25
# With a refit, the share of the budget that is spent by the end of each of the three stages.
SPENT = (0.7, 0.9, 1.0)
# Each stage of a refit: its steps as a share of those that the first fit needed, and its share of the learning rate.
REFIT_STEPS, REFIT_RATES = (1 / 2, 1 / 4), (0.5, 0.25)


class Fitted(NamedTuple):
    network: nn.Module
    windows: Windows
    split: Split
    ridge: Solution
    var: Solution | None = None
    blend: Blend | None = None
    outcome: Outcome = Outcome(0, "solved", 0, 0.0)


class Fitting:
    """The stages of one run, which share its budget of time and steps."""

    def __init__(self, options: TrainOptions, ranks: Ranks, report: Callable[[str], None]) -> None:
        self._options, self._ranks, self._report = options, ranks, report
        self._minutes = options.max_minutes or (math.inf if options.max_steps else DEFAULT_MINUTES)
        self._started = time.monotonic()
        self.steps, self.seconds = 0, 0.0
        keep_freed_memory(128 << 20)

    def first(self, plan: Plan, stored: Tensors | None = None) -> Fitted:
        """Starts from the `stored` weights of a network, if there are any."""
        spec, split = plan.spec, plan.split
        spent, share = SPENT[0] if self._options.refits else 1.0, CONTINUED if stored else 1.0
        steps = 0.0
        if isinstance(settings := spec.settings, NetworkSettings):
            steps = share * max(settings.epochs * (len(split.train) - spec.window) / settings.batch, FEWEST_STEPS)
        if self._options.max_steps:
            steps = self._options.max_steps
        return self._stage(plan.windows(), split, stored, Schedule(math.ceil(steps), peak=share), spent)

    def refit(self, plan: Plan, first: Fitted) -> tuple[Fitted, Fitted]:
        """The model that has learned all but the test rows, and the one that has learned all."""
        rows, test = len(plan.readings.values), plan.split.test
        windows = plan.measured(rows, rows, self._options.screens).windows()
        needed = max(first.outcome.best_step, FEWEST_STEPS * 2)
        second, third = (
            Schedule(math.ceil(needed * steps), peak=rate) for steps, rate in zip(REFIT_STEPS, REFIT_RATES, strict=True)
        )
        self._report("Fitting on the validation rows too")
        checked = self._stage(
            windows, Split(range(test.start), test, test), weights_of(first.network), second, SPENT[1]
        )
        self._report("Fitting on all rows")
        whole = Split(range(rows), test, test)
        return checked, self._stage(windows, whole, weights_of(checked.network), third, SPENT[2], checked)

    def _stage(
        self,
        windows: Windows,
        split: Split,
        stored: Tensors | None,
        schedule: Schedule,
        spent: float,
        chosen: Fitted | None = None,
    ) -> Fitted:
        """With `chosen`, the validation rows are fitted on and so can choose nothing: its penalties and blend stay."""
        with repeatable(self._options.seed, self._ranks.device):
            network = build_network(windows.spec)
            fitted = Fitted(
                network, windows, split, fit_ridge(windows, split, chosen.ridge.penalty if chosen else None)
            )
            if isinstance(network, Ridge):
                load_weights(network, {"map": fitted.ridge.map})
            elif isinstance(network, VectorAutoregression):
                var = fit_var(windows, split, chosen.var.penalty if chosen and chosen.var else None)
                fitted = fitted._replace(network=load_weights(network, {"map": var.map}), var=var)
            elif isinstance(network, Network):
                _start(network, stored, windows, split)
                fitted = self._learn(network.to(self._ranks.device), fitted, schedule, spent, chosen)
        self.seconds = time.monotonic() - self._started
        return fitted._replace(network=fitted.network.eval())

    def _learn(
        self, network: Network, fitted: Fitted, schedule: Schedule, spent: float, chosen: Fitted | None
    ) -> Fitted:
        windows, split, ranks, seed = fitted.windows, fitted.split, self._ranks, self._options.seed
        # The ranks start from the same weights but must not drop out the same units.
        torch.manual_seed(seed + ranks.rank + 1)
        objective = Objective(windows, split.validation, fitted.ridge.map, ranks)

        def descend_for(learner: Network, steps: int) -> Outcome:
            seconds = max(60 * self._minutes * spent - ranks.mean(time.monotonic() - self._started)[0], 1e-3)
            limited = Schedule(steps, seconds, schedule.peak)
            # Each stage draws other windows.
            return descend(learner, windows, split.train, objective, limited, seed + self.steps, ranks, self._report)

        allowed = schedule.steps
        if self._options.max_steps:
            allowed = min(allowed, math.ceil(self._options.max_steps * spent) - self.steps)
        outcome = fitted.outcome
        if allowed > 0:
            network, outcome = best_of_two(network, descend_for, allowed, self._report)
            self.steps += outcome.steps

        spec, blend = windows.spec, chosen.blend if chosen else None
        baselines = baseline_maps(spec, fitted.ridge.map)
        if spec.season == 1:
            del baselines["seasonal_naive"]
        if spec.settings_as(NetworkSettings).blend and not chosen:
            blend = choose_blend(network.eval(), baselines, objective, ranks)
            self._report(f"Rows that it had not seen chose a blend of {blend_in_words(blend, spec)}")
        set_blend(network, blend, baselines)
        return fitted._replace(network=network, blend=blend, outcome=outcome)


def best_of_two(
    network: Network, descend_for: Callable[[Network, int], Outcome], allowed: int, report: Callable[[str], None]
) -> tuple[Network, Outcome]:
    """A run that stops early has its best weights from a high learning rate, and a short whole run may beat them."""
    spare = copy.deepcopy(network)
    first = descend_for(network, allowed)
    shorter = min(first.best_step // 2, allowed - first.steps)
    if first.stopped_by != "validation" or shorter < FEWEST_STEPS:
        return network, first
    report(f"Fitting again with a schedule of {shorter} steps, to keep the better of the two")
    second = descend_for(spare, shorter)
    return spare if second.best_error < first.best_error else network, first._replace(steps=first.steps + second.steps)


@torch.no_grad()
def _start(network: Network, stored: Tensors | None, windows: Windows, split: Split) -> None:
    if stored is not None:
        try:
            load_weights(network, stored)
        except RuntimeError:
            raise InputError("with `from_`, `set` cannot change the size or the parts of the network") from None
        set_blend(network, None, {})
        if not windows.spec.settings_as(NetworkSettings).ar:
            network.output.ar.zero_()
    if not network.preparation.screened:
        chunks = windows.chunks(windows.origins(split.train, LEVEL_SERIES))
        batches = (torch.from_numpy(windows.scaled(chunk, split.train).windows) for chunk in chunks)
        network.preparation.levels.learn(batches)
