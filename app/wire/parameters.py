"""The options of a body that is not JSON, which are in the query."""

from pydantic import BaseModel

from app.wire.faults import checked_fields
from forecasting.readings import LIST_OPTIONS

LISTS = ("quantiles", "series", *LIST_OPTIONS)


def options_of[Fields: BaseModel](schema: type[Fields], parameters: dict[str, str]) -> Fields:
    fields = {name: value.split(",") if name in LISTS else value for name, value in parameters.items()}
    return checked_fields(schema, fields)
