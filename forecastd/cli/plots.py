"""Pictures of a forecast and of a backtest."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from forecastd.cli.output import printable
from forecasting.errors import InputError
from forecasting.forecaster import Forecast
from forecasting.query import Query
from forecasting.scores import Scores

MOST_SERIES = 8
HORIZONS_SHOWN, FEWEST_ROWS_SHOWN = 8, 100
# A dollar sign in a series' name is text, not the start of a formula.
rcParams.update({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})


def check_format(path: Path) -> None:
    if path.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"--plot needs a file name ending in .png, .svg or .pdf; found {path.name!r}")


def plot_forecast(path: Path, title: str, query: Query, forecast: Forecast) -> None:
    shown = forecast.series[:MOST_SERIES]
    # A long window would squeeze the forecast into a sliver.
    window = query.window[-max(HORIZONS_SHOWN * query.horizon, FEWEST_ROWS_SHOWN) :]
    steps = np.arange(-len(window), query.horizon)
    times: NDArray[Any] = steps + 1
    if query.timeline is not None:
        times = query.timeline.span(len(query.window) - len(window), len(query.window) + query.horizon).wall_clock()
    past, ahead = times[steps < 0], times[steps >= 0]
    levels = sorted(forecast.quantiles)
    figure = Figure(figsize=(10, 1 + 1.7 * len(shown)), layout="constrained")
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for place, (name, panel) in enumerate(zip(shown, panels, strict=True)):
        panel.plot(past, window[:, query.series.index(name)], color="0.35", linewidth=1, label="readings")
        panel.plot(ahead, forecast.points[:, place], ".-", color="C0", markersize=3, label="forecast")
        low, high = (forecast.quantiles[level][:, place] for level in (levels[0], levels[-1]))
        panel.fill_between(ahead, low, high, alpha=0.2, label=f"quantiles {levels[0]:g} to {levels[-1]:g}")
        panel.set_title(printable(name)[:80], loc="left", fontsize=10)
    if query.timeline is None:
        panels[-1].set_xlabel("step")
    else:
        panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(
        title + (f", first {len(shown)} of {len(forecast.series)} series" if shown != forecast.series else "")
    )
    figure.savefig(path, dpi=120)


def plot_backtest(path: Path, title: str, backtest: dict[str, Scores], models: list[str]) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for panel, metric in zip(figure.subplots(1, 2), ("rse", "mae"), strict=True):
        for name, scores in backtest.items():
            errors = np.array(getattr(scores, metric), float)
            width = 2.5 if name in models else 1
            panel.plot(np.arange(len(errors)) + 1, errors, ".-", linewidth=width, label=name.replace("_", " "))
        panel.set(xlabel="steps ahead", ylabel=metric.upper(), ylim=(0, None))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(title)
    figure.savefig(path, dpi=120)
