import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from forecastd.cli import flags
from forecastd.cli.output import print_backtest, print_json, report, with_flags
from forecasting.settings import ARCHITECTURES
from model_store.catalog import check_name
from model_store.store import Store
from training.options import Bounds, TrainOptions


def configure(parser: ArgumentParser) -> None:
    flags.add_data(parser)
    add = parser.add_argument
    add("--model", choices=ARCHITECTURES, help="the architecture (default: dsanet)")
    add("--name", help="the name to publish under (default: the architecture)")
    add("--from", dest="parent", metavar="NAME[:VERSION]", help="start from a stored version's weights and settings")
    add("--window", type=flags.whole(2), metavar="W", help="rows that a forecast reads (default: from the data)")
    add("--horizon", type=flags.whole(1), metavar="H", help="steps that it gives (default: from the data)")
    add("--split", type=flags.shares, metavar="A,B,C", help="shares of rows for training, validation and test")
    add("--max-minutes", type=_minutes, metavar="M", help="time for fitting (default: 3, unless --max-steps is given)")
    add("--max-steps", type=flags.whole(1), metavar="N", help="steps of fitting; with --seed, a run repeats exactly")
    add("--seed", type=flags.whole(0), default=0, metavar="S", help="(default: 0)")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto")
    add("--set", type=_setting, action="append", default=[], metavar="KEY=VALUE", help="see docs/models.md")
    add("--promote", choices=("if-better", "always", "never"), default="if-better", help="(default: if-better)")
    add("--calendar", action="store_true", help="use the time of day, week and year")
    add("--holidays", metavar="REGION", help="use public holidays, such as US or DE-BY")
    add("--known", type=flags.comma_list, default=(), metavar="A,B", help="series whose coming values are known")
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
    store = Store(arguments.store)
    parent = None
    if arguments.parent:
        name, _, version = arguments.parent.partition(":")
        parent = store.open(name, version or None)
    architecture = arguments.model or (parent.manifest.architecture if parent else "dsanet")
    copied = ("window", "horizon", "split", "max_minutes", "max_steps", "seed", "device", "promote")
    options = TrainOptions(
        architecture=architecture,
        name=check_name(arguments.name or (parent.manifest.name if parent else architecture)),
        settings=dict(arguments.set),
        bounds=dict(arguments.bounds),
        **{key: getattr(arguments, key) for key in (*copied, "calendar", "holidays", "known", "targets")},
    )
    readings = flags.read_data(arguments, parent.manifest if parent else None)

    from training.pipeline import train

    if (published := train(store, readings, options, report, parent)) is None:
        return
    manifest, (promoted, reason) = published
    reason = with_flags(reason)
    if not promoted:
        command = ["forecastd", "promote", manifest.name, str(manifest.version), "--store", arguments.store]
        reason += f". To use it anyway: {shlex.join(command)}"
    if arguments.json:
        return print_json(manifest.document() | {"promoted": promoted, "reason": reason})
    print(f"\nBacktest on the last {manifest.data.split[2]:,} rows; lower RSE and MAE are better\n")
    print_backtest(manifest.backtest, manifest.architecture)
    outcome = "is now the default" if promoted else "is stored, but is not the default"
    print(f"\nVersion {manifest.version} of {manifest.name} {outcome}: {reason}")


def _minutes(text: str) -> float:
    if (minutes := flags.number(text)) <= 0:
        raise ArgumentTypeError(f"a number above 0 is required; found {text!r}")
    return minutes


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
    if low is not None and high is not None and low > high:
        raise ArgumentTypeError(f"LOW must not be above HIGH; found {text!r}")
    return series if equals else None, (low, high)
