"""The documents that the routes answer with. They are apart from the store's types, so that either can change."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

Table = list[list[float | None]]
PerStep = list[float | None]


class History(BaseModel):
    timestamps: list[str] | None = None
    readings: Table


class Anomaly(BaseModel):
    series: str
    timestamp: str
    reading: float
    low: float = Field(description="the lowest reading that would have been in order")
    high: float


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
    anomalies: list[Anomaly] | None = Field(None, description="for a stream, new readings far from their forecast")
    history: History | None = None


class Lean(BaseModel):
    series: str
    weight: float = Field(description="how much the forecast used it; a series' weights sum to at most 1")


class ExplainResponse(BaseModel):
    model: str
    version: int
    series: list[str]
    leaned_on: dict[str, list[Lean]] = Field(description="for each series, up to 10 others, strongest first")


class ListedVersion(BaseModel):
    """A version in a listing. One that is damaged has only its number and the error."""

    version: int
    error: str | None = None
    architecture: str | None = None
    window: int | None = None
    horizon: int | None = None
    series_count: int | None = None
    freq: str | None = None
    created: str | None = None
    data_end: str | None = None
    demo: bool | None = None
    digest: str | None = None
    scores: dict[str, dict[str, float | None]] = Field({}, description="the backtest, averaged over steps")


class ListedModel(BaseModel):
    name: str
    aliases: dict[str, int] = Field(description="as the store has them")
    serving: dict[str, int] = Field(description="as this server answers; differs while a version is damaged")
    held: bool = Field(description="rolled back, so nothing is promoted automatically")
    versions: list[ListedVersion]
    error: str | None = None


class ModelList(BaseModel):
    models: list[ListedModel]
    hint: str | None = Field(None, description="how to fill an empty store")
    error: str | None = Field(None, description="why the store cannot be read just now")


class BacktestScores(BaseModel):
    """One number per step ahead; null where nothing could be scored."""

    rse: PerStep
    corr: PerStep
    mae: PerStep
    wape: PerStep | None = Field(None, description="the sum of absolute errors over the sum of absolute readings")
    mase: PerStep | None = Field(None, description="absolute error over the usual change in a season, by series")
    sql: PerStep | None = Field(None, description="twice the pinball loss of the nine deciles, scaled as MASE is")
    coverage: PerStep | None = Field(None, description="share of cells inside the 80% interval")
    pinball: PerStep | None = Field(None, description="mean pinball loss of the 0.1 and 0.9 quantiles")


class ModelDetail(BaseModel):
    """A version's manifest, and what serves it."""

    name: str
    version: int
    format: int = Field(description="the store format")
    created: str
    demo: bool = Field(description="trained on simulated readings")
    architecture: str
    window: int = Field(description="rows that a forecast reads")
    horizon: int = Field(description="most steps that can be forecast")
    series: list[str] = Field(description="the columns of a window, in training order")
    targets: list[str] = Field(description="the series that are forecast")
    any_series: bool = Field(False, description="whether it takes some of its series, new ones, and short windows")
    earlier_widths: list[int] = Field([], description="how many of the series, from the first, earlier versions had")
    inputs: dict[str, Any] = Field({}, description="what a request's `inputs` must hold, with the categories of text")
    static: dict[str, Any] = Field({}, description="what `static` may hold, and its values in training")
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
    backtest: dict[str, BacktestScores]
    origins: int | None = Field(None, description="for a blend, how many origins the backtest could afford")
    costs: dict[str, float] = Field({}, description="for a blend and its parts, the seconds that a forecast took")
    source: dict[str, Any] | None = Field(None, description="where a pretrained model came from")
    blended_with: dict[str, Any] | None = Field(None, description="the stored model that this one is blended with")
    files: dict[str, str] = Field(description="SHA-256 of each file")
    digest: str
    runtime: str
    device: str


class Health(BaseModel):
    status: str
