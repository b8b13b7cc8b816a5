"""Batches for fitting. They hide things at random, so that the network learns to do without what a request may lack."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from forecasting.arrays import Indices
from forecasting.models.feeds import default_feeds, with_quantiles
from forecasting.networks.decoder import STEPS_FITTED
from forecasting.runtimes.tensors import on_device
from forecasting.settings import MOST_SERIES, NetworkSettings
from training.fit.ranks import Ranks
from training.windows import Windows

# The share of steps that take only some of the usual series.
FEWER_SERIES = 0.1
# The share of windows that are cut short, and as many of the series in the others.
CUT_SHORT = 0.1
MOST_HIDDEN = 0.95
# The share of windows in which some series pass for new ones, and of those without times and without the other series.
# Attention learns which series lead which only from windows in which most have their names.
UNMET, UNTIMED, ALONE = 0.25, 0.15, 0.05


class Drawn(NamedTuple):
    feeds: dict[str, Tensor]
    truth: Tensor
    """`[batch, steps, series]`, for the steps in `feeds` if it names any."""
    columns: Indices


def draw(windows: Windows, rows: range, random: np.random.Generator, ranks: Ranks, refits: bool = False) -> Drawn:
    """This rank's share of one batch. Every rank draws the same numbers and takes different windows."""
    spec, columns = windows.spec, _columns(windows, random)
    settings = spec.settings_as(NetworkSettings)
    # With fewer series than usual, more windows make up for them.
    total = settings.batch * min(min(len(windows.series), MOST_SERIES) // len(columns), 8)
    size = math.ceil(total / ranks.count)

    def chance(*shape: int) -> np.ndarray:
        return random.random((ranks.count, size, *shape))[ranks.rank]

    # A refit leans to the newer rows. The first fit does not, as the oldest may show the season that comes next.
    places = chance() ** (1 / (1 + settings.recency * refits))
    origins = (windows.first_origin + places * (rows.stop - windows.first_origin)).astype(int)
    examples = windows.cut(origins, rows, None if len(columns) == len(windows.series) else columns)
    hidden = np.maximum(*(chance(width) * (chance(width) < CUT_SHORT) for width in (1, len(columns))))
    shares = np.arange(1, spec.window + 1)[:, None] / spec.window
    np.copyto(np.asarray(examples.batch.windows), np.nan, where=shares < MOST_HIDDEN * hidden[:, None])

    feeds, truth = windows.scaled(examples)
    feeds = default_feeds(spec) | with_quantiles(spec, feeds)
    familiarity, new_share = chance(len(columns)), chance(1) * (chance(1) < UNMET)
    feeds["series"] = np.where(familiarity < new_share, len(spec.series), columns)
    if "static" in feeds:
        feeds["static"] = feeds["static"] * (familiarity >= new_share / 2)[..., None]
    feeds["across"] = (chance(1, 1) >= ALONE).astype(np.float32)
    if "calendar" in feeds:
        feeds["calendar"] = feeds["calendar"] * (chance(1, 1) >= UNTIMED)
    if spec.horizon > STEPS_FITTED:
        spaced = (np.arange(STEPS_FITTED) + random.random(STEPS_FITTED)) * spec.horizon / STEPS_FITTED
        feeds["steps"] = spaced.astype(np.int64)
        truth = truth[:, feeds["steps"]]
    return Drawn(on_device(feeds, ranks.device), torch.from_numpy(truth).to(ranks.device), columns)


def _columns(windows: Windows, random: np.random.Generator) -> Indices:
    width = len(windows.series)
    wanted = min(width, MOST_SERIES)
    if random.random() < FEWER_SERIES:
        wanted = math.ceil(wanted ** random.uniform(0.25, 1))
    if wanted == width:
        return np.arange(width)
    targets = np.flatnonzero(windows.is_target)
    chosen = [*random.choice(width, wanted - 1, replace=False), random.choice(targets), *windows.known_columns]
    return np.unique(np.array(chosen))
