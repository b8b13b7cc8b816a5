"""Tables and documents on standard output; progress on standard error."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from forecasting.readings import ReadOptions
from forecasting.scores import Scores
from forecasting.spec import Partner, Spec
from training.evaluate.backtest import error_measure
from training.options import TrainOptions
from training.pretrained.parts import PRETRAINED, TRAINED

STEPS_SHOWN = (1, 3, 6, 12, 24)
KEYWORDS = {*ReadOptions.model_fields, *TrainOptions.model_fields, "from_", "store", "every", "quantiles"}


def with_flags(text: str) -> str:
    """The library names an option `time_column` or `decimal=comma`. Here it is --time-column or --decimal=comma."""

    def flag(match: re.Match[str]) -> str:
        keyword, value = match.groups("")
        if keyword not in KEYWORDS:
            return match[0]
        name = keyword.rstrip("_").replace("_", "-")
        return f"--no-{name}" if value == "=False" else f"--{name}{value}"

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


def print_backtest(backtest: dict[str, Scores], specs: dict[str, Spec], costs: Mapping[str, float] = {}) -> None:
    """`specs` has the entries that are versions. The others are the parts of a blend, and baselines."""
    horizon = len(backtest["naive"].rse)
    steps = sorted({*(step for step in STEPS_SHOWN if step < horizon), horizon})
    labels = {name: name.replace("_", " ") for name in backtest}
    for name, spec in specs.items():
        kind = "blend" if spec.blended_with else spec.architecture
        labels[name] = f"{kind} ({name.replace('model', 'this model')})"
        if spec.blended_with:
            labels |= {TRAINED: f"{spec.architecture} alone", PRETRAINED: f"{spec.blended_with.name} alone"}
    means = {"mean RSE": "rse", "CORR": "corr", "MAE": "mae", "WAPE": "wape", "MASE": "mase", "SQL": "sql"}
    header = ["", f"RSE step {steps[0]}", *map(str, steps[1:]), *means]
    rows: dict[str, list[object]] = {
        name: [labels[name], *(scores.rse[step - 1] for step in steps), *map(scores.overall, means.values())]
        for name, scores in backtest.items()
    }
    if costs:
        header.append("ms a forecast")
        for name, row in rows.items():
            row.append(f"{1e3 * costs[name]:,.{0 if costs[name] >= 0.1 else 2}f}" if name in costs else None)
    print_table(header, list(rows.values()))
    baselines = {name: scores for name, scores in backtest.items() if name not in (*specs, TRAINED, PRETRAINED)}
    for name, spec in specs.items():
        print(f"\n{name}:" if len(specs) > 1 else "")
        scores = backtest[name]
        if spec.blended_with and TRAINED in backtest:
            _print_blend(scores, spec.blended_with, {labels[part]: backtest[part] for part in (TRAINED, PRETRAINED)})
        if (coverage := scores.overall("coverage")) is not None:
            print(
                f"The 80% interval covered {coverage:.1%} of readings; pinball loss {_cell(scores.overall('pinball'))}."
            )
        others = {labels[key]: entry for key, entry in baselines.items() if key != spec.architecture.replace("-", "_")}
        _print_verdict(scores, others)


def _print_blend(blend: Scores, partner: Partner, parts: dict[str, Scores]) -> None:
    own, ratios = blend.overall("sql"), []
    for label, scores in parts.items():
        if own and (theirs := scores.overall("sql")):
            ratios.append(f"{own / theirs:.3f} of that of {label}")
    print(
        f"The blend takes {partner.share:.0%} from {partner.name}."
        + f" Its SQL is {' and '.join(ratios)}." * bool(ratios)
    )


def _print_verdict(model: Scores, baselines: dict[str, Scores]) -> None:
    measure = error_measure(model, *baselines.values())
    errors = {name: error for name, scores in baselines.items() if (error := scores.overall(measure)) is not None}
    if (own := model.overall(measure)) is None or not errors:
        return
    best = min(errors, key=errors.__getitem__)
    figures = f"mean {measure.upper()} {_cell(own)} against {_cell(errors[best])}"
    if own > errors[best] * 1.0001:
        print(f"A baseline wins: {best} is better than this model ({figures}).")
    elif own >= errors[best] * 0.9999:
        print(f"This model is level with the best baseline, {best} ({figures}).")
    else:
        print(f"This model beats the best baseline, {best}, by {1 - own / errors[best]:.1%} ({figures}).")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if 0.001 <= abs(value) < 100 else f"{value:.5g}"
    return "-" if value is None else printable(str(value))
