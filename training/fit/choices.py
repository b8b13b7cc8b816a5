"""What rows that a network has not seen decide once it is fitted: which of its inputs help, and its blend."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecasting.arrays import Scaled
from forecasting.networks.network import Network
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec
from training.fit.blending import Blend, choose_blend, set_blend
from training.fit.objective import Objective
from training.fit.ranks import Ranks

QUANTILES_FOLLOW = (0.0, 0.5, 1.0)
# The calendar stays only for a clear gain: the window shows most of it too, and follows when habits change.
LEAST_GAIN = {"calendar": 0.01, "across": 0.0}
# If heeding the earlier rows multiplies the error on the newer ones by this much, the readings have changed.
OUTDATED = 1.05


class Choices(NamedTuple):
    """The defaults are the network as it is fitted."""

    calendar: bool = True
    across: bool = True
    blend: Blend | None = None
    quantiles_follow: float = 0.0
    gains: Mapping[str, float] = {}
    """By how much the calendar and the other series have passed their least gain, over all the rows that chose."""


def choose(
    network: Network,
    spec: Spec,
    baselines: dict[str, Scaled],
    objective: Objective,
    ranks: Ranks,
    keep_calendar: bool,
    earlier: Choices | None,
) -> Choices:
    """What `earlier` rows chose counts as much as these do, since one stretch of rows is often a matter of luck."""

    def errors(choices: Choices, quick: bool = False) -> Tensor:
        apply(network, choices, baselines)
        return objective.relative_errors(lambda feeds: network(_given(choices, feeds)), quick)

    choices, gains = Choices(calendar=spec.calendar), dict(earlier.gains if earlier else {})
    error = errors(choices).sum()
    for part, optional in (("calendar", spec.calendar and not keep_calendar), ("across", len(spec.series) > 1)):
        if optional:
            error_without = errors(without := choices._replace(**{part: False})).sum()  # type: ignore[arg-type]
            gains[part] = gains.get(part, 0) + float(error_without / error) - 1 - LEAST_GAIN[part]
            if gains[part] <= 0:
                choices, error = without, error_without
    choices = choices._replace(gains=gains)
    if not spec.settings_as(NetworkSettings).blend:
        return choices

    apply(network, choices, baselines)
    held = [drawn._replace(feeds=_given(choices, drawn.feeds)) for drawn in objective.held]
    blend = choose_blend(network, baselines, held, objective.mean_weights, ranks)
    if earlier and earlier.blend:
        both = {name: np.mean([shares, earlier.blend[name]], 0).round(3).tolist() for name, shares in blend.items()}
        of_both, of_newer = (errors(choices._replace(blend=each), quick=True)[0] for each in (both, blend))
        blend = both if of_both < OUTDATED * of_newer else blend
    if min(blend["network"]) == 1:
        return choices._replace(blend=blend)
    # The blend is chosen for the mean. Where the median lies far from that, as for rare sales, it may do better alone.
    each = [choices._replace(blend=blend, quantiles_follow=share) for share in QUANTILES_FOLLOW]
    return min(each, key=lambda choices: float(errors(choices, quick=True)[1]))


def apply(network: Network, choices: Choices, baselines: dict[str, Scaled]) -> None:
    network.across.fill_(choices.across)
    network.quantiles_follow.fill_(choices.quantiles_follow)
    set_blend(network, choices.blend, baselines)


def _given(choices: Choices, feeds: dict[str, Tensor]) -> dict[str, Tensor]:
    if choices.calendar or "calendar" not in feeds:
        return feeds
    return feeds | {"calendar": torch.zeros_like(feeds["calendar"])}
