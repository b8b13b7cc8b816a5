"""Pick the command, and turn a user's mistake into one line."""

import argparse
import os
import sys
from importlib import import_module

from forecastd.imports import HiddenPackageError, check_not_hidden

# Each is a module here with `configure` and `run`, imported only when chosen so that --help is instant.
COMMANDS = {
    "demo": "train both models on simulated readings if the store lacks them, then serve",
    "inspect": "show how a file is read",
    "train": "fit a model, backtest it and publish it",
    "pull": "fetch a pretrained model, which forecasts any file without training",
    "evaluate": "backtest a stored version on a file",
    "predict": "forecast from the end of a file",
    "models": "list names, versions, aliases and scores",
    "promote": "make a version the default, or give it another alias",
    "rollback": "return to the previous default",
    "prune": "remove old versions",
    "copy": "publish a version in another store",
    "serve": "answer forecasts over HTTP",
}
SERVING = (["serve"], ["demo"])
EXTRAS = {
    **dict.fromkeys(("torch", "torchcde", "torchdiffeq", "onnx", "onnxscript"), "train"),
    **dict.fromkeys(("chronos", "huggingface_hub"), "pretrained"),
    "matplotlib": "plot",
}


def main(argv: list[str] | None = None) -> int:
    # numpy's products here are small; its idle threads would only take cores from the networks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = sys.argv[1:] if argv is None else argv
    try:
        check_not_hidden("forecasting", "model_store", "training", *(["app"] if words[:1] in SERVING else []))
    except HiddenPackageError as error:
        return _fail(str(error))
    return _run(words)


def _run(words: list[str]) -> int:
    from forecasting.errors import ForecastdError

    try:
        arguments = _parse(words)
        arguments.run(arguments)
        sys.stdout.flush()
    except ForecastdError as error:
        from forecastd.cli.output import with_flags

        return _fail(with_flags(str(error)))
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        return _fail(f'this needs {error.name}; in the forecastd checkout, run: pip install ".[{EXTRAS[error.name]}]"')
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, MemoryError) as error:
        return _fail(str(error) or "out of memory")
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="forecastd",
        description="Train, publish and serve multivariate forecasts. To see it work, run: forecastd demo",
    )
    parser.add_argument("--version", action="store_true", dest="show_release", help="print the release")
    parser.set_defaults(run=lambda arguments: _about(parser, arguments))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = import_module(f"forecastd.cli.commands.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _about(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    from importlib.metadata import version

    print(f"forecastd {version('forecastd')}" if arguments.show_release else parser.format_help())


def _fail(message: str, status: int = 1) -> int:
    print(f"forecastd: {message}", file=sys.stderr)
    return status
