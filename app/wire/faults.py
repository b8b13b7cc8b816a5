"""Check a request's fields against their schema, and say in words what is wrong."""

from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError

from forecasting.errors import InputError

MOST_FIELDS = 100


def checked_fields[Fields: BaseModel](schema: type[Fields], fields: Any) -> Fields:
    if isinstance(fields, dict) and len(fields) > MOST_FIELDS:
        # Some of these are unknown, and pydantic would build an error for each of the rest too.
        fields = dict(islice(fields.items(), MOST_FIELDS))
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = error.errors(include_url=False)[:3]
        raise InputError("; ".join(_fault_text(fault, list(schema.model_fields)) for fault in faults)) from None


def _fault_text(fault: Any, fields: list[str]) -> str:
    """One pydantic error in words. Only a number or a type's name is repeated, never the body."""
    path = list(fault["loc"])
    if path[:1] == ["window"]:
        del path[1:2]
    elif path[:1] in (["inputs"], ["static"]):
        del path[2:3]
    where = "".join(f"[{str(step)[:60]!r}]" if isinstance(step, str) else f"[{step}]" for step in path[1:])
    where = f"{str(path[0])[:60]}{where}" if path else "the body"
    if fault["type"] == "extra_forbidden":
        return f"{where!r} is unknown; the choices are {', '.join(fields)}"
    if fault["type"] == "string_unicode":
        return f"{where}: names and text must be valid Unicode; found half of a surrogate pair"
    if fault["type"] == "missing":
        return f"`{where}` is required"
    kinds = {bool: "a boolean", str: "text", list: "a list", dict: "an object", type(None): "null"}
    found = kinds.get(type(fault["input"])) or str(fault["input"])[:30]
    if fault["type"] == "list_type" and path[0] == "window":
        found += '. A window is rows, [[1.0], [2.0]], or lists by name, {"north": [1.0, 2.0]}'
    return f"{where}: {'Input should be a JSON object' if not path else fault['msg']}; found {found}"
