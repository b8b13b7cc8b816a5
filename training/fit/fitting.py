"""Give any architecture its weights: solved for the baselines, learned for the networks.

The first fit leaves the validation and test rows out, and is the one that the backtest scores. A refit then goes on
in two stages. The first adds the validation rows, and is checked, blended and calibrated on the test rows, which are
the newest that it has not seen. The second adds those too, and keeps those choices.
"""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import nn

from forecasting.allocator import keep_freed_memory
from forecasting.arrays import Tensors
from forecasting.errors import InputError
from forecasting.networks import Ridge, VectorAutoregression, build_network
from forecasting.networks.network import Network
from forecasting.networks.weights import load_weights, weights_of
from forecasting.settings import MOST_SERIES, NetworkSettings
from forecasting.spec import Spec
from training.fit.blending import blend_in_words
from training.fit.choices import Choices, apply, choose
from training.fit.descent import Outcome, descend
from training.fit.linear import Solution, baseline_maps, fit_ridge, fit_var
from training.fit.objective import Objective
from training.fit.precision import repeatable
from training.fit.ranks import Ranks
from training.fit.schedule import Schedule
from training.options import TrainOptions
from training.plan.planning import Plan
from training.plan.split import Split
from training.windows import Windows, first_origin

DEFAULT_MINUTES = 3.0
FEWEST_STEPS = 300
# Going on from a stored version takes this share of the usual steps and learning rate.
CONTINUED = 0.25
# With a refit, the share of the budget that is spent by the end of each of the three stages.
SPENT = (0.7, 0.9, 1.0)
# The stages of a refit take a half and a quarter of the steps that the first fit needed, or of this many.
FEWEST_NEEDED = 120
# If the second stage cuts the error to this share, the readings are changing, and the third is made as strong.
CHANGED = 0.7


class Fitted(NamedTuple):
    network: nn.Module
    windows: Windows
    split: Split
    ridge: Solution
    var: Solution | None = None
    choices: Choices = Choices()
    outcome: Outcome = Outcome(0, "solved", 0, 0.0)

    @property
    def spec(self) -> Spec:
        spec = self.windows.spec
        return spec.model_copy(update={"calendar": spec.calendar and self.choices.calendar})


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
            windows = (len(split.train) - first_origin(spec.window)) * max(len(spec.series) / MOST_SERIES, 1)
            steps = share * max(settings.epochs * windows / settings.batch, FEWEST_STEPS)
        if self._options.max_steps:
            steps = self._options.max_steps
        return self._stage(plan.windows(), split, stored, Schedule(math.ceil(steps), peak=share), spent)

    def refit(self, plan: Plan, first: Fitted) -> tuple[Fitted, Fitted]:
        """The model that has learned all but the test rows, and the one that has learned all."""
        rows, test = len(plan.readings.values), plan.split.test
        windows = plan.measured(rows, rows, self._options.screens).windows()
        needed = max(first.outcome.best_step, FEWEST_NEEDED)
        second = Schedule(max(needed // 2, FEWEST_STEPS), peak=0.5, refits=True)
        self._report("Fitting on the validation rows too")
        checked = self._stage(
            windows, Split(range(test.start), test, test), weights_of(first.network), second, SPENT[1], first
        )
        self._report("Fitting on all rows")
        whole = Split(range(rows), test, test)
        # No rows are left to say when to stop. If the last new rows took long to learn, so will these.
        third = Schedule(max(needed // 4, checked.outcome.best_step // 2), peak=0.25, refits=True)
        if checked.outcome.best_error < CHANGED * checked.outcome.first_error:
            third = second
        return checked, self._stage(windows, whole, weights_of(checked.network), third, SPENT[2], checked)

    def _stage(
        self,
        windows: Windows,
        split: Split,
        stored: Tensors | None,
        schedule: Schedule,
        spent: float,
        earlier: Fitted | None = None,
    ) -> Fitted:
        """Validation rows that are fitted on can choose nothing, and so the `earlier` stage's choices then stay."""
        chosen = earlier if split.is_whole else None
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
                _start(network, stored, windows.spec)
                fitted = self._learn(network.to(self._ranks.device), fitted, schedule, spent, earlier)
        self.seconds = time.monotonic() - self._started
        return fitted._replace(network=fitted.network.eval())

    def _learn(
        self, network: Network, fitted: Fitted, schedule: Schedule, spent: float, earlier: Fitted | None
    ) -> Fitted:
        windows, split, ranks, seed = fitted.windows, fitted.split, self._ranks, self._options.seed
        # The ranks start from the same weights but must not drop out the same units.
        torch.manual_seed(seed + ranks.rank + 1)
        objective = Objective(windows, split, fitted.ridge.map, ranks)

        def descend_for(learner: Network, steps: int) -> Outcome:
            seconds = max(60 * self._minutes * spent - ranks.mean(time.monotonic() - self._started)[0], 1e-3)
            limited = replace(schedule, steps=steps, seconds=seconds)
            # Each stage draws other windows.
            return descend(learner, windows, split.train, objective, limited, seed + self.steps, ranks, self._report)

        allowed = schedule.steps
        if self._options.max_steps:
            allowed = min(allowed, math.ceil(self._options.max_steps * spent) - self.steps)
        outcome = fitted.outcome
        if allowed > 0:
            network, outcome = best_of_two(network, descend_for, allowed, self._report)
            self.steps += outcome.steps

        spec = windows.spec
        baselines = baseline_maps(spec, fitted.ridge.map)
        if spec.season == 1:
            del baselines["seasonal_naive"]
        choices = earlier.choices if earlier else None
        if choices is None or not split.is_whole:
            choices = choose(network.eval(), spec, baselines, objective, ranks, self._options.calendar is True, choices)
            self._report_choices(choices, spec)
        apply(network, choices, baselines)
        return fitted._replace(network=network, choices=choices, outcome=outcome)

    def _report_choices(self, choices: Choices, spec: Spec) -> None:
        if spec.calendar and not choices.calendar:
            self._report("The calendar did not help on rows that it had not seen, and is left out")
        if not choices.across:
            self._report("The other series did not help on rows that it had not seen, so each is forecast alone")
        if choices.blend:
            self._report(f"Rows that it had not seen chose a blend of {blend_in_words(choices.blend, spec)}")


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
def _start(network: Network, stored: Tensors | None, spec: Spec) -> None:
    if stored is None:
        return
    try:
        load_weights(network, stored)
    except RuntimeError:
        raise InputError("with `from_`, `set` cannot change the size or the parts of the network") from None
    apply(network, Choices(), {})
    if not spec.settings_as(NetworkSettings).ar:
        network.decoder.ar.zero_()
