"""Check options against their type, and refuse them in words."""

from typing import Any

from pydantic import BaseModel, ValidationError

from forecasting.errors import InputError


def validated[Options: BaseModel](kind: type[Options], values: dict[str, Any]) -> Options:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        name, message = fault["loc"][0], fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            raise InputError(f"`{name}` is not an option") from None
        raise InputError(f"`{name}`: {message}; found {repr(fault['input'])[:60]}") from None
