import os
import shlex
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace

import forecastd
from forecastd.cli import flags
from forecastd.cli.output import print_backtest, print_json, report, with_flags
from forecasting.architectures import ARCHITECTURES, DEFAULT_ARCHITECTURE
from forecasting.readings.wording import count
from training.options import Bounds, TrainOptions


def configure(parser: ArgumentParser) -> None:
    flags.add_data(parser)
    add = parser.add_argument
    add("--model", choices=ARCHITECTURES, help=f"the architecture (default: {DEFAULT_ARCHITECTURE})")
    add("--name", help="the name to publish under (default: the architecture)")
    add("--from", dest="from_", metavar="NAME[:VERSION]", help="start from a stored version's weights and settings")
    add("--with", dest="with_", metavar="NAME[:VERSION]", help="blend with a stored pretrained model, or none")
    add("--window", type=flags.whole(2), metavar="W", help="rows that a forecast reads (default: from the data)")
    add("--horizon", type=flags.whole(1), metavar="H", help="steps that it gives (default: from the data)")
    add("--split", type=flags.numbers, metavar="A,B,C", help="shares of rows for training, validation and test")
    add(
        "--max-minutes",
        type=flags.number,
        metavar="M",
        help="time for fitting (default: 3, unless --max-steps is given)",
    )
    add("--max-steps", type=flags.whole(1), metavar="N", help="steps of fitting; with --seed, a run repeats exactly")
    add("--seed", type=flags.whole(0), default=0, metavar="S", help="(default: 0)")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto")
    add("--set", type=_setting, action="append", default=[], metavar="KEY=VALUE", help="see docs/models.md")
    add("--promote", choices=("if-better", "always", "never"), default="if-better", help="(default: if-better)")
    add("--refit", action=BooleanOptionalAction, help="fit on all rows after the backtest (default: unless --split)")
    add("--screening", action=BooleanOptionalAction, help="set wild readings aside and follow shifts (default: yes)")
    add("--calendar", action=BooleanOptionalAction, help="use the time of day, week and year (default: if it helps)")
    add("--holidays", metavar="REGION", help="use public holidays, such as US or DE-BY")
    add("--targets", type=flags.comma_list, default=(), metavar="A,B", help="forecast these; the rest are inputs")
    add(
        "--bounds",
        type=_bounds,
        action="append",
        default=[],
        metavar="[SERIES=]LOW:HIGH",
        help="keep forecasts within these, for one series or all; either may be left empty",
    )
    flags.add_store(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    keywords = {name: value for name, value in vars(arguments).items() if name in TrainOptions.model_fields}
    keywords |= {"set": dict(arguments.set), "bounds": dict(arguments.bounds), **flags.reading_keywords(arguments)}
    model = forecastd.train(arguments.data, from_=arguments.from_, store=arguments.store, progress=report, **keywords)
    # Under torchrun, the first rank speaks for all.
    if os.environ.get("RANK", "0") != "0" and os.environ.get("WORLD_SIZE", "1") != "1":
        return
    reason, manifest = with_flags(model.reason), model.stored.manifest
    if not model.promoted:
        command = ["forecastd", "promote", model.name, str(model.version), "--store", arguments.store]
        reason += f". To use it anyway: {shlex.join(command)}"
    if arguments.json:
        return print_json(model.manifest | {"promoted": model.promoted, "reason": reason})
    origins = f", from {count(manifest.origins, 'origin')}" if manifest.origins else ""
    print(f"\nBacktest on the last {manifest.data.split[2]:,} rows{origins}; lower is better, except for CORR\n")
    print_backtest(manifest.backtest, {"model": model.stored.as_backtested().manifest.spec}, manifest.costs)
    outcome = "is now the default" if model.promoted else "is stored, but is not the default"
    print(f"\nVersion {model.version} of {model.name} {outcome}: {reason}")


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"KEY=VALUE is required; found {text!r}")
    return key, value


def _bounds(text: str) -> tuple[str | None, Bounds]:
    series, equals, limits = text.rpartition("=")
    if limits.count(":") != 1:
        raise ArgumentTypeError(f"LOW:HIGH or SERIES=LOW:HIGH is required, as in north=0:100; found {text!r}")
    low, high = (flags.number(limit) if limit else None for limit in limits.split(":"))
    return series if equals else None, (low, high)
