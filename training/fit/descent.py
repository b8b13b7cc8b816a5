"""Gradient descent within a budget, keeping the averaged weights that did best on validation rows."""

import copy
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from forecasting.errors import TrainingError
from forecasting.networks.network import Network
from forecasting.settings import NetworkSettings
from training.fit.objective import Objective
from training.fit.optimizers import Optimizers
from training.fit.precision import fitting_precision, running_in
from training.fit.ranks import Ranks
from training.fit.sampling import draw
from training.fit.schedule import Schedule
from training.windows import Windows

# Checks come 24 times in a schedule, and early on whenever the steps have grown by a third: small files peak early.
CHECKS, CHECK_GROWTH, FEWEST_STEPS_BETWEEN = 24, 4 / 3, 20
# Stop when the best check is this many checks old, unless the learning rate's fall is near enough to wait for.
PATIENCE, LATEST_STOP = 5, 0.5
# The average reaches back over a quarter of the steps so far, up to this many.
AVERAGED_STEPS = 600
REPORT_SECONDS = 5.0


class Outcome(NamedTuple):
    steps: int
    stopped_by: str
    best_step: int
    best_error: float
    first_error: float = 0.0
    """Before any step."""


def descend(
    network: Network,
    windows: Windows,
    rows: range,
    objective: Objective,
    schedule: Schedule,
    seed: int,
    ranks: Ranks,
    report: Callable[[str], None],
) -> Outcome:
    """Leaves the best weights in `network`."""
    started = time.monotonic()
    settings = windows.spec.settings_as(NetworkSettings)
    precision = fitting_precision(settings, ranks.device)
    averaged = copy.deepcopy(network).eval().requires_grad_(False)
    shared, optimizers = ranks.shared(network.train()), Optimizers(network, settings, precision)
    random = np.random.default_rng(seed)

    def check(network: Network) -> float:
        with running_in(precision):
            return float(objective.relative_errors(network, quick=True).mean())

    best, best_weights = check(averaged), copy.deepcopy(averaged.state_dict())
    first_error = best
    # The last check must fit in the budget too.
    check_seconds = time.monotonic() - started
    step = best_step = checked_step = stale_checks = 0
    elapsed = checked_progress = progress = reported = 0.0
    while progress < 1 and (stale_checks < PATIENCE or checked_progress > LATEST_STOP):
        drawn = draw(windows, rows, random, ranks, schedule.refits)
        with running_in(precision):
            outputs = shared(drawn.feeds)
        loss = objective.loss(outputs, drawn)
        loss.backward()
        optimizers.step(schedule.rate(step, elapsed))
        step += 1
        with torch.no_grad():
            pull = max(1 / AVERAGED_STEPS, 4 / (step + 3)) if settings.averaging else 1.0
            torch._foreach_lerp_(list(averaged.parameters()), list(network.parameters()), pull)

        # All ranks go by the same loss and clock, and so stop together.
        clock = time.monotonic() - started + check_seconds
        mean_loss, elapsed = ranks.mean(loss.item(), clock)
        progress = schedule.progress(step, elapsed)
        error = 0.0
        due = progress - checked_progress >= 1 / CHECKS or step >= CHECK_GROWTH * checked_step
        if progress >= 1 or (due and step - checked_step >= FEWEST_STEPS_BETWEEN):
            checked_step, checked_progress, stale_checks = step, progress, stale_checks + 1
            if (error := check(averaged)) < best:
                best, best_step, best_weights, stale_checks = error, step, copy.deepcopy(averaged.state_dict()), 0
        if not math.isfinite(mean_loss + error):
            raise TrainingError(
                f"the loss became NaN or infinite at step {step}, so nothing was published. "
                "Look for extreme readings with `forecastd inspect`, or lower learning_rate with `set`"
            )
        if elapsed - reported >= REPORT_SECONDS or progress >= 1:
            reported = elapsed
            report(
                f"{min(progress, 1):4.0%}  step {step}  validation error {best:.3f} of ridge's  "
                f"at most {schedule.seconds_left(step, elapsed):.0f} s left"
            )
    network.load_state_dict(best_weights)
    if progress < 1:
        report(f"Stopped early at step {step}: the validation error has stayed above {best:.3f} of ridge's")
    stopped_by = "validation" if progress < 1 else "steps" if step >= schedule.steps else "time"
    return Outcome(step, stopped_by, best_step, best, first_error)
