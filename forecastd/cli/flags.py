"""Flags that several commands share, and the types of their values."""

import math
import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from forecasting.errors import InputError
from forecasting.readings import Readings, ReadOptions, read_readings
from forecasting.spec import Spec


def add_store(parser: ArgumentParser) -> None:
    default = os.environ.get("FORECASTD_STORE") or "./models"
    parser.add_argument("--store", default=default, help="a folder or s3://bucket/prefix (default: %(default)s)")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_version(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--version", help="a number or an alias (default: the alias `default`)")
    add_store(parser)


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a CSV, TSV, gzip, Parquet or xlsx file")
    add_fields(parser.add_argument_group("reading the file"), ReadOptions, ReadOptions.model_fields)


def add_fields(parser: Any, model: type[BaseModel], names: Iterable[str]) -> None:
    """A flag for each field; one that is not given is absent from the result."""
    fields = model.model_json_schema()["properties"]
    for name in names:
        field = fields[name]
        kind = field.get("anyOf", [field])[0]
        how: dict[str, Any] = {"choices": kind["enum"]} if "enum" in kind else {"metavar": name.split("_")[-1].upper()}
        if kind["type"] == "boolean":
            how = {"action": "store_true"}
        elif kind["type"] == "array":
            how = {"type": comma_list, "metavar": "A,B"}
        shown = f" (default: {field['default']})" if field.get("default") else ""
        text = f"{field['description']}{shown}".replace("%", "%%")
        parser.add_argument(f"--{name.replace('_', '-')}", default=SUPPRESS, help=text, **how)


def read_data(arguments: Namespace, spec: Spec | None = None) -> Readings:
    """With `spec`, the file is read as that model's training file was."""
    try:
        options = ReadOptions(**{k: v for k, v in vars(arguments).items() if k in ReadOptions.model_fields})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"--{str(fault['loc'][0]).replace('_', '-')}: {fault['msg']}") from None
    if spec is None:
        return read_readings(arguments.data, options)
    return read_readings(arguments.data, spec.read_options.for_later_files(options), spec.grid)


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(","))


def whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**63:
            raise ArgumentTypeError(f"a whole number from {least} is required; found {text!r}")
        return int(text)

    return parse


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"a number is required; found {text!r}")


def numbers(text: str) -> list[float]:
    return [number(item) for item in comma_list(text)]


def shares(text: str) -> tuple[float, float, float]:
    parts = numbers(text)
    if len(parts) != 3 or min(parts) <= 0 or abs(sum(parts) - 1) > 1e-6:
        raise ArgumentTypeError(f"three shares above 0 that sum to 1 are required, as in 0.6,0.2,0.2; found {text!r}")
    return parts[0], parts[1], parts[2]
