"""The fields that a forecast request may have. Requests are checked against these, and /docs shows them."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Discriminator, Field, GetPydanticSchema, Tag
from pydantic_core import core_schema

from app.wire.limits import MAX_INPUTS, MAX_QUANTILES, MAX_ROWS, MAX_SERIES, MAX_WINDOWS
from forecasting.readings import ReadOptions

Text = Annotated[str, Field(max_length=1000)]
Numbers = Annotated[list[float | None], Field(fail_fast=True)]
Window = Annotated[
    Annotated[list[Numbers], Field(fail_fast=True), Tag("rows")]
    | Annotated[dict[str, Numbers], Field(fail_fast=True), Tag("named")],
    Discriminator(lambda window: "named" if isinstance(window, dict) else "rows"),
]
# One error for a value that is neither, in place of one for each choice.
_NUMBER_OR_TEXT = core_schema.union_schema(
    [core_schema.float_schema(strict=True), core_schema.str_schema(max_length=1000, strict=True)],
    custom_error_type="number_or_text",
    custom_error_message="Input should be a number, or text of up to 1000 characters",
)
Value = Annotated[float | str, GetPydanticSchema(lambda *_: _NUMBER_OR_TEXT)] | None
Values = Annotated[list[Value], Field(fail_fast=True)]


def _shared_or_by_series(value: Any) -> str:
    return "by series" if isinstance(value, dict) else "shared"


KnownInput = Annotated[
    Annotated[Values, Tag("shared")] | Annotated[dict[str, Values], Field(fail_fast=True), Tag("by series")],
    Discriminator(_shared_or_by_series),
]
Attribute = Annotated[
    Annotated[Value, Tag("shared")] | Annotated[dict[str, Value], Field(fail_fast=True), Tag("by series")],
    Discriminator(_shared_or_by_series),
]


class ForecastOptions(BaseModel):
    """What a caller wants back: fields of a JSON body, or query parameters beside a file."""

    model_config = ConfigDict(extra="forbid")

    horizon: int | None = Field(None, ge=1, description="steps wanted, up to the model's; the default is all")
    quantiles: list[float] | None = Field(None, max_length=MAX_QUANTILES, description="each from 0.01 to 0.99")
    stream: str | None = Field(
        None, min_length=1, max_length=200, description="a name for a live feed, whose rows and forecasts are kept"
    )
    append: bool | None = Field(None, description="the window holds only the stream's new or corrected rows")
    revision: Text | None = Field(None, description="append only if this is still the stream's X-Stream-Revision")
    history: bool | None = Field(None, description="also return the window as it was understood")


class ArrayOptions(ForecastOptions):
    """What an array of readings cannot say about itself: fields of a JSON body, or query parameters beside .npy."""

    series: list[Text] | None = Field(
        None, max_length=MAX_SERIES, fail_fast=True, description="names of the columns; the default is training order"
    )
    end: Text | None = Field(None, description="ISO 8601 time of the last row")
    timezone: Text | None = Field(None, description="IANA zone; the default is the model's, else the offset sent")
    erase: bool | None = Field(None, description="with `append`, false lets a null leave the stream's reading as it is")


class ForecastRequest(ArrayOptions):
    model_config = ConfigDict(
        strict=True,
        json_schema_extra={
            "examples": [
                {"window": [[10.0, 7.5], [10.1, None], [10.3, 7.8]]},
                {
                    "window": {"north": [10.0, 10.1, 10.3], "south": [7.5, None, 7.8]},
                    "end": "2027-01-02T12:00:00+01:00",
                    "horizon": 2,
                    "quantiles": [0.1, 0.9],
                },
            ]
        },
    )

    window: Window = Field(
        description="rows of readings, oldest first, or a list for each series by name; null is a missing "
        "reading; of a longer window the newest rows are used"
    )
    timestamps: list[Text] | None = Field(
        None, max_length=MAX_ROWS, fail_fast=True, description="ISO 8601 time of each row"
    )
    future: dict[str, Numbers] | None = Field(
        None, max_length=MAX_SERIES, fail_fast=True, description="by name, the coming values of series known in advance"
    )
    inputs: dict[Text, KnownInput] | None = Field(
        None,
        max_length=MAX_INPUTS,
        fail_fast=True,
        description="by input and then by series, a value for each row of the window and then the coming ones; "
        "one list stands for all series",
    )
    static: dict[Text, Attribute] | None = Field(
        None, max_length=MAX_INPUTS, fail_fast=True, description="by attribute and then by series, a number or text"
    )


class BulkRequest(BaseModel):
    """Several requests for one model. Any other field of a request may stand here too, and then holds for all."""

    windows: list[ForecastRequest] = Field(min_length=1, max_length=MAX_WINDOWS)


class FileParameters(ForecastOptions, ReadOptions):
    """Query parameters of a request whose body is a file."""

    model_config = ConfigDict(extra="forbid")
