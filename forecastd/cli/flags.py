"""Flags that several commands share, and the types of their values."""

import math
import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from forecasting.readings import ReadOptions


def add_store(parser: ArgumentParser) -> None:
    default = os.environ.get("FORECASTD_STORE") or "./models"
    parser.add_argument("--store", default=default, help="a folder or s3://bucket/prefix (default: %(default)s)")


def add_json(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a CSV, TSV, gzip, Parquet, Arrow or xlsx file")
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


def reading_keywords(arguments: Namespace) -> Any:
    """Those of the flags for reading a file that were given."""
    return {name: value for name, value in vars(arguments).items() if name in ReadOptions.model_fields}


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
