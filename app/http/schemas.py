"""The documents of the HTTP interface. Requests are checked against these, and /docs shows them."""

from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from forecasting.query import Query
from forecasting.readings import Readings, ReadOptions
from forecasting.scores import Scores
from model_store.manifest import Summary

MAX_SERIES = 20_000
MAX_ROWS = 1_000_000
MAX_CELLS = 5_000_000
MAX_QUANTILES = 99

Text = Annotated[str, Field(max_length=1000)]
Numbers = Annotated[list[float | None], Field(fail_fast=True)]
Window = Annotated[
    Annotated[list[Numbers], Field(fail_fast=True), Tag("rows")] | Annotated[dict[str, Numbers], Tag("named")],
    Discriminator(lambda window: "named" if isinstance(window, dict) else "rows"),
]
Table = list[list[float | None]]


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
        None, max_length=MAX_SERIES, description="by name, the coming values of inputs known in advance"
    )


class FileParameters(ForecastOptions, ReadOptions):
    """Query parameters of a request whose body is a file."""

    model_config = ConfigDict(extra="forbid")


class DecodedRequest(NamedTuple):
    """A request, once it has been read and checked."""

    query: Query
    options: ForecastOptions
    readings: Readings


class History(BaseModel):
    timestamps: list[str] | None = None
    readings: Table


class ForecastResponse(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "model": "solar",
                    "version": 3,
                    "series": ["north", "south"],
                    "timestamps": ["2027-01-02T12:10:00+01:00", "2027-01-02T12:20:00+01:00"],
                    "forecast": [[10.2, 7.9], [10.4, 8.1]],
                    "quantiles": {"0.1": [[9.1, 7.0], [8.8, 6.7]], "0.9": [[11.0, 8.6], [11.7, 9.2]]},
                    "filled": {"south": 1},
                }
            ]
        }
    )

    model: str
    version: int
    series: list[str] = Field(description="the columns of `forecast`, in the request's order")
    timestamps: list[str] | None = None
    forecast: Table = Field(description="a row per step; null for a series with no reading in the window")
    quantiles: dict[str, Table] | None = None
    filled: dict[str, int] | None = Field(None, description="how many missing readings were filled, by series")
    notes: list[str] | None = Field(None, description="repairs made while reading the request")
    history: History | None = None


class Lean(BaseModel):
    series: str
    weight: float = Field(description="share of the weight that went to other series")


class ExplainResponse(BaseModel):
    model: str
    version: int
    series: list[str]
    leaned_on: dict[str, list[Lean]] = Field(description="for each series, up to 10 others, strongest first")


class ListedModel(BaseModel):
    name: str
    aliases: dict[str, int] = Field(description="as the store has them")
    serving: dict[str, int] = Field(description="as this server answers; differs while a version is damaged")
    held: bool = Field(description="rolled back, so nothing is promoted automatically")
    versions: list[Summary]
    error: str | None = None


class ModelList(BaseModel):
    models: list[ListedModel]
    hint: str | None = Field(None, description="how to fill an empty store")
    error: str | None = Field(None, description="why the store cannot be read just now")


class ModelDetail(BaseModel):
    """A version's manifest, and what serves it."""

    name: str
    version: int
    format: int = Field(description="the store format")
    created: str
    demo: bool = Field(description="trained on simulated readings")
    architecture: str
    window: int = Field(description="rows that a request must hold")
    horizon: int = Field(description="most steps that can be forecast")
    series: list[str] = Field(description="the columns of a window, in training order")
    targets: list[str] = Field(description="the series that are forecast")
    known: list[str] = Field(description="the series whose coming values go in `future`")
    calendar: bool
    holidays: dict[str, Any] | None
    freq: str | None
    grid: dict[str, Any] | None = Field(description="the rule for the times of rows")
    season: int = Field(description="rows in the cycle that seasonal naive repeats")
    read_options: dict[str, Any] = Field(description="how the training file was read")
    scaling: dict[str, Any]
    bounds: dict[str, list[float | None]]
    settings: dict[str, Any]
    data: dict[str, Any] = Field(description="the readings that training was given")
    trained_until: dict[str, Any] = Field(description="the last row that the version has learned from")
    fit: dict[str, Any]
    blend: dict[str, list[float]] | None = Field(description="by step, the share of the network and of each baseline")
    backtest: dict[str, Scores]
    files: dict[str, str] = Field(description="SHA-256 of each file")
    digest: str
    runtime: str
    device: str


class Health(BaseModel):
    status: str


def fault_text(fault: Any, fields: list[str]) -> str:
    """One pydantic error in words. Only a number or a type's name is repeated, never the body."""
    path = list(fault["loc"])
    if path[:1] == ["window"]:
        del path[1:2]
    where = "".join(f"[{str(step)[:60]!r}]" if isinstance(step, str) else f"[{step}]" for step in path[1:])
    where = f"{str(path[0])[:60]}{where}" if path else "the body"
    if fault["type"] == "extra_forbidden":
        return f"{where!r} is unknown; the choices are {', '.join(fields)}"
    if fault["type"] == "missing":
        return f"`{where}` is required"
    kinds = {bool: "a boolean", str: "text", list: "a list", dict: "an object", type(None): "null"}
    found = kinds.get(type(fault["input"])) or str(fault["input"])[:30]
    if fault["type"] == "list_type" and path[0] == "window":
        found += '. A window is rows, [[1.0], [2.0]], or lists by name, {"north": [1.0, 2.0]}'
    return f"{where}: {'Input should be a JSON object' if not path else fault['msg']}; found {found}"
