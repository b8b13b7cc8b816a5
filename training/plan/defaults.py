"""Choices that follow from the shape of the data."""

import math
from typing import Any

import numpy as np
from pydantic import ValidationError

from forecasting.architectures import ARCHITECTURES
from forecasting.arrays import Units
from forecasting.errors import InputError
from forecasting.readings import TimeGrid
from forecasting.settings import Settings

LONGEST_CYCLE = 336
SERIES_PER_BATCH = 4096


def default_window(rows: int, horizon: int, grid: TimeGrid | None) -> int:
    """A little more than the longest natural cycle, and several horizons; less if rows are few."""
    cycles = [cycle for cycle in (grid.seasons if grid else (168,)) if cycle <= LONGEST_CYCLE]
    usual = 16 * math.ceil(max(64, 2 * horizon, *(cycle * 8 / 7 for cycle in cycles)) / 16)
    # However few the rows, a cycle that they show two and a half times must fit in the window.
    return max(min(usual, rows // 4), 4, *(cycle for cycle in cycles if grid and rows >= 2.5 * cycle))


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
    return next((lag for lag, error in errors.items() if error <= 1.05 * min(errors.values())), 1)


def default_settings(architecture: str, rows: int, series: int, window: int, season: int) -> Settings:
    kind = ARCHITECTURES[architecture].settings
    from_the_data = {
        "batch": min(max(SERIES_PER_BATCH // series, 4), 64, max(rows // 32, 4)),
        "cycle": season if 1 < season <= 14 and window >= 3 * season else 0,
        "lags": max(min(window, 24, 1024 // series, rows // (4 * series)), 1),
    }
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
    for name in ("lags", "cycle"):
        if (rows := getattr(settings, name, 0)) > window:
            raise InputError(f"`set` {name} must be at most the window, {window}; found {rows}")
    return settings
