"""Choices that follow from the shape of the data."""

import math
from typing import Any

import numpy as np
from pydantic import ValidationError

from forecasting.architectures import ARCHITECTURES, NETWORKS
from forecasting.arrays import Units
from forecasting.errors import InputError
from forecasting.models.calendar import CYCLES
from forecasting.readings import TimeGrid, Timeline
from forecasting.settings import MOST_SERIES, Settings

LONGEST_CYCLE = 336
# A linear map cannot learn to pass over old rows, and a long window makes it shaky.
HORIZONS_READ_BY_NETWORKS, HORIZONS_READ_BY_BASELINES = 5, 2
FEWEST_SPANS = 40
WINDOWS_FOR_LEVEL = 10
# A network would learn so few rows by heart, however many series they have, unless it is held back.
FEW_ROWS = 64
FOR_FEW_ROWS = {"dropout": 0.4, "weight_decay": 1.0}
SERIES_PER_BATCH = (512, 1536)
# How far the agreement of changes at a cycle must stand above that at the lags beside it, and above chance.
LEAST_PEAK, PEAK_DEVIATIONS = 0.1, 4.5


def default_window(architecture: str, rows: int, horizon: int, grid: TimeGrid | None) -> int:
    """A little more than the longest natural cycle, and several horizons; less if rows are few."""
    cycles = [cycle for cycle in (grid.seasons if grid else (168,)) if cycle <= LONGEST_CYCLE]
    horizons = HORIZONS_READ_BY_NETWORKS if architecture in NETWORKS else HORIZONS_READ_BY_BASELINES
    usual = 16 * math.ceil(max(64, horizons * horizon, *(cycle * 8 / 7 for cycle in cycles)) / 16)
    # However few the rows, the window holds two cycles if they show five, and one if they show two and a half.
    shown = [cycle * (2 if rows >= 5 * cycle else 1) for cycle in cycles if grid and rows >= 2.5 * cycle]
    return max(min(usual, max([rows // 3, *shown])), 4)


def find_season(values: Units, window: int, grid: TimeGrid | None) -> int:
    """The lag at which the training rows repeat best: a natural cycle, or without times any clear dip."""
    recent = values[-max(20 * window, 2000) :, :: max(values.shape[1] // 32, 1)]
    lags = [lag for lag in (grid.seasons if grid else range(1, window + 2)) if lag <= window + 1 < len(recent)]
    spread = np.ma.masked_invalid(recent).std(0)
    scaled = (np.ma.masked_invalid(recent) / spread).filled(np.nan)
    errors = {}
    for lag in lags:
        changes = np.abs(scaled[lag:] - scaled[:-lag])
        errors[lag] = np.nansum(changes) / max(np.count_nonzero(~np.isnan(changes)), 1)
    if grid is None:
        errors = {
            lag: errors[lag]
            for lag in lags[1:-1]
            if errors[lag] <= min(errors[lag - 1], errors[lag + 1])
            and errors[lag] < 0.85 * max(errors[earlier] for earlier in range(1, lag))
        }
    errors = {lag: error for lag, error in errors.items() if lag <= window}
    if grid is None and not errors:
        return _season_of_changes(values, window)
    return next((lag for lag, error in errors.items() if error <= 1.05 * min(errors.values())), 1)


def _season_of_changes(values: Units, window: int) -> int:
    """Trends hide a cycle in the readings, but not in the directions of their changes."""
    recent = values[-max(20 * window, 2000) :]
    directions = np.nan_to_num(np.sign(np.diff(recent[:, :: max(recent.size // 200_000, 1)], axis=0)))
    lags = np.arange(1, max(min(window, len(directions) // 2), 1) + 2)
    pairs = np.array([np.count_nonzero(directions[lag:] * directions[:-lag]) for lag in lags]).clip(1)
    agreement = np.array([np.vdot(directions[lag:], directions[:-lag]) for lag in lags]) / pairs
    # Noise alone makes neighbouring changes disagree, so the lag of 2 is no peak for being above that of 1.
    peaks = agreement[2:-1] - np.maximum(agreement[1:-2], agreement[3:])
    # Series that move together are worth fewer pairs, which shows in how the agreement varies from lag to lag.
    excess = agreement - np.median(agreement)
    chance = np.maximum(1 / np.sqrt(pairs), 1.48 * np.median(np.abs(excess)))
    clear = (peaks > LEAST_PEAK) & (excess > PEAK_DEVIATIONS * chance)[2:-1]
    return int(lags[2:-1][clear & (peaks >= 0.8 * peaks[clear].max())][0]) if clear.any() else 1


def calendar_cycles(timeline: Timeline, insisted: bool) -> tuple[str, ...]:
    """Those that are longer than a step and that the rows show twice. From one, a network would learn the dates."""
    if len(timeline) < FEW_ROWS and not insisted:
        return ()
    first, last = timeline.span(0, 1).wall_clock()[0], timeline.span(len(timeline) - 1, len(timeline)).wall_clock()[0]
    days = (last - first) / np.timedelta64(1, "D")
    step, repeats = days / max(len(timeline) - 1, 1), 0 if insisted else 2
    return tuple(cycle for cycle, (length, _) in CYCLES.items() if 2 * step <= length and days >= repeats * length)


def default_settings(architecture: str, rows: int, series: int, window: int) -> Settings:
    kind = ARCHITECTURES[architecture].settings
    # A large file takes many steps, which go faster in large batches. A small one is learned better in small ones.
    series_per_batch = np.clip(rows * series // 2000, *SERIES_PER_BATCH)
    from_the_data: dict[str, Any] = {
        "batch": int(np.clip(series_per_batch // min(series, MOST_SERIES), 4, 128)),
        # With few windows in the file, every further detail would only help the network to learn the rows by heart.
        "spans": min(max(rows // window, FEWEST_SPANS), max(window, 2)),
        # Where a window lies beside the mean of a short file gives away where the series went next.
        "level": rows >= WINDOWS_FOR_LEVEL * window,
        "lags": max(min(window, 24, 1024 // series, rows // (4 * series)), 1),
    }
    if rows < FEW_ROWS:
        from_the_data |= FOR_FEW_ROWS
    return kind(**{name: value for name, value in from_the_data.items() if name in kind.model_fields})


def overridden(settings: Settings, changes: dict[str, Any], architecture: str, window: int) -> Settings:
    values = settings.model_dump()
    if unknown := [name for name in changes if name not in values]:
        raise InputError(f"for {architecture}, `set` takes {', '.join(values) or 'nothing'}; found {unknown[0]!r}")
    try:
        settings = type(settings).model_validate(values | changes)
    except ValidationError as error:
        fault = error.errors()[0]
        found = fault["input"] if fault["loc"] else changes
        raise InputError(f"`set` {''.join(map(str, fault['loc']))}: {fault['msg']}; found {found!r}") from None
    if (rows := getattr(settings, "lags", 0)) > window:
        raise InputError(f"`set` lags must be at most the window, {window}; found {rows}")
    return settings
