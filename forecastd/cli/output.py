"""Tables and documents on standard output; progress on standard error."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any

from forecasting.readings import ReadOptions
from forecasting.scores import Scores
from training.evaluate.backtest import error_measure
from training.options import TrainOptions

STEPS_SHOWN = (1, 3, 6, 12, 24)
KEYWORDS = {*ReadOptions.model_fields, *TrainOptions.__annotations__, "model", "from_", "set", "store", "every"}


def with_flags(text: str) -> str:
    """The library names an option `time_column` or `decimal=comma`. Here it is --time-column or --decimal=comma."""

    def flag(match: re.Match[str]) -> str:
        keyword, value = match.groups("")
        return f"--{keyword.rstrip('_').replace('_', '-')}{value}" if keyword in KEYWORDS else match[0]

    return re.sub(r"`([a-z_]+)(=[^`]*)?`", flag, text)


def report(line: str) -> None:
    print(printable(with_flags(line)), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def printable(text: str) -> str:
    """A name from a file must not be able to move the terminal's cursor."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_backtest(backtest: dict[str, Scores], architecture: str) -> None:
    model = backtest["model"]
    horizon = len(model.rse)
    steps = sorted({*(step for step in STEPS_SHOWN if step < horizon), horizon})
    labels = {name: name.replace("_", " ") for name in backtest} | {"model": f"{architecture} (this model)"}
    print_table(
        ["", *(f"RSE step {step}" for step in steps), "mean RSE", "CORR", "MAE"],
        [
            [labels[name], *(scores.rse[step - 1] for step in steps), *map(scores.overall, ("rse", "corr", "mae"))]
            for name, scores in backtest.items()
        ],
    )
    if (coverage := model.overall("coverage")) is not None:
        print(f"\nThe 80% interval covered {coverage:.1%} of readings; pinball loss {_cell(model.overall('pinball'))}.")
    measure = error_measure(*backtest.values())
    errors = {name: error for name, scores in backtest.items() if (error := scores.overall(measure)) is not None}
    own = errors.pop("model", None)
    errors.pop(architecture.replace("-", "_"), None)
    if own is not None and errors:
        best = min(errors, key=errors.__getitem__)
        figures = f"mean {measure.upper()} {_cell(own)} against {_cell(errors[best])}"
        if own > errors[best] * 1.0001:
            print(f"A baseline wins: {labels[best]} is better than this model ({figures}).")
        elif own >= errors[best] * 0.9999:
            print(f"This model is level with the best baseline, {labels[best]} ({figures}).")
        else:
            print(f"This model beats the best baseline, {labels[best]}, by {1 - own / errors[best]:.1%} ({figures}).")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if 0.001 <= abs(value) < 100 else f"{value:.5g}"
    return "-" if value is None else printable(str(value))
