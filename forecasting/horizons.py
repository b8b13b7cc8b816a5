"""How far to forecast when nobody says."""

import math

from forecasting.readings import TimeGrid


def default_horizon(rows: int, grid: TimeGrid | None) -> int:
    """Whole short cycles (two weeks of days, a year of months), else 24 steps; less if rows are few."""
    cycle = grid.seasons[0] if grid and grid.seasons else 24
    usual = min(cycle * math.ceil(8 / cycle), 24)
    return max(min(usual, rows // 12), 1)
