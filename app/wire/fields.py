"""The fields that a forecast request may have. Requests are checked against these, and /docs shows them."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from app.wire.limits import MAX_QUANTILES, MAX_ROWS, MAX_SERIES
from forecasting.readings import ReadOptions

Text = Annotated[str, Field(max_length=1000)]
Numbers = Annotated[list[float | None], Field(fail_fast=True)]
Window = Annotated[
    Annotated[list[Numbers], Field(fail_fast=True), Tag("rows")]
    | Annotated[dict[str, Numbers], Field(fail_fast=True), Tag("named")],
    Discriminator(lambda window: "named" if isinstance(window, dict) else "rows"),
]


class ForecastOptions(BaseModel):
    """What a caller wants back: fields of a JSON body, or query parameters beside a file."""

    model_config = ConfigDict(extra="forbid")

    horizon: int | None = Field(None, ge=1, description="steps wanted, up to the model's; the default is all")
    quantiles: list[float] | None = Field(None, max_length=MAX_QUANTILES, description="each from 0.01 to 0.99")
    stream: str | None = Field(
        None, min_length=1, max_length=200, description="a name for a live feed, to have its forecasts scored"
    )
    history: bool | None = Field(None, description="also return the window as it was understood")


class ForecastRequest(ForecastOptions):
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
    series: list[Text] | None = Field(
        None, max_length=MAX_SERIES, fail_fast=True, description="names of the columns; the default is training order"
    )
    timestamps: list[Text] | None = Field(
        None, max_length=MAX_ROWS, fail_fast=True, description="ISO 8601 time of each row"
    )
    end: Text | None = Field(None, description="ISO 8601 time of the last row")
    timezone: Text | None = Field(None, description="IANA zone; the default is the model's, else the offset sent")
    future: dict[str, Annotated[list[float], Field(fail_fast=True)]] | None = Field(
        None, max_length=MAX_SERIES, fail_fast=True, description="by name, the coming values of inputs known in advance"
    )


class FileParameters(ForecastOptions, ReadOptions):
    """Query parameters of a request whose body is a file."""

    model_config = ConfigDict(extra="forbid")
