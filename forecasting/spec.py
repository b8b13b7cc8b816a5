"""What a fresh process needs to know about a model, apart from its weights."""

from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny, ValidationInfo, field_validator

from forecasting.architectures import CHRONOS_2, NETWORKS, settings_of
from forecasting.readings import ReadOptions, TimeGrid
from forecasting.settings import Format1Settings, Settings


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Scaling(Frozen):
    """Per series, from the training rows."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...] = Field(description="0 for a series that was constant or absent")
    never_negative: tuple[bool, ...]


class Habits(Frozen):
    """Per series and in its units, what training showed to be normal. Windows are screened against this."""

    lowest: tuple[float, ...]
    highest: tuple[float, ...] = Field(description="the same as `lowest` for a series that hardly ever moved")
    lowest_level: tuple[float, ...] = Field(description="of its mean over the later half of a window")
    highest_level: tuple[float, ...]
    lowest_pair: tuple[float, ...] = Field(description="of its mean over two blocks")
    highest_pair: tuple[float, ...]
    largest_jump: tuple[float, ...] = Field(description="from its mean in one block to that in the next")
    often_flat: tuple[bool, ...] = Field(description="whether it often stays at one value for a whole block")
    slump: tuple[float, ...] = Field((), description="a mean over two blocks below this is a drop in size; 0 for none")


class Holidays(Frozen):
    region: str = Field(description="a country code, with a subdivision if any: US, DE-BY")
    names: tuple[str, ...] = Field(description="the holidays that training met")


class Encoding(Frozen):
    """How an input of each series becomes numbers for a network."""

    categories: tuple[str, ...] | None = Field(None, description="for text, the commonest first")
    logarithm: bool = Field(False, description="whether its logarithm is taken, as for prices")
    lowest: float = 0
    highest: float = 0
    mean: float = 0
    deviation: float = 1
    within_series: float = Field(1, description="its deviation from each series' own mean")


class Attribute(Encoding):
    values: tuple[float | None, ...] = Field(description="of each series in training; for text, the category's index")


class Partner(Frozen):
    """The pretrained version that a trained one is blended with."""

    name: str
    onnx: str = Field(description="SHA-256 of its model.onnx, by which it is found in any store")
    share: float = Field(description="its weight in the forecast")
    trained_window: int = Field(description="rows that the trained model reads; the rest of the window is for this one")


class Spec(Frozen):
    architecture: str
    window: int = Field(description="rows that a forecast reads")
    horizon: int = Field(description="most steps that can be forecast")
    series: tuple[str, ...] = Field(description="the columns of a window, in training order")
    targets: tuple[str, ...] = Field(description="the series that are forecast")
    any_series: bool = Field(False, description="whether it takes some of its series, new ones, and short windows")
    earlier_series: tuple[tuple[str, ...], ...] = Field(
        (), description="the columns of earlier versions, newest first, whose callers may still send no names"
    )
    known: tuple[str, ...] = Field((), description="the series whose coming values go in `future`")
    inputs: dict[str, Encoding] = Field({}, description="known in advance, with a value for each series and row")
    static: dict[str, Attribute] = {}
    calendar: bool = Field(False, description="whether it reads the calendar when a request has times")
    calendar_cycles: tuple[str, ...] = Field((), description="which of day, week and year it was offered in training")
    holidays: Holidays | None = None
    grid: TimeGrid | None = None
    season: int = Field(description="rows in the cycle that seasonal naive repeats")
    read_options: ReadOptions = ReadOptions()
    scaling: Scaling
    habits: Habits | None = None
    bounds: dict[str, tuple[float | None, float | None]] = {}
    bounds_for_all: tuple[float | None, float | None] | None = Field(None, description="which new series get too")
    settings: SerializeAsAny[Settings]
    blended_with: Partner | None = None

    @field_validator("settings", mode="before")
    @classmethod
    def _own_settings(cls, values: Any, info: ValidationInfo) -> Settings:
        """A stored version may list the settings of other architectures too."""
        if info.data["architecture"] in NETWORKS and not info.data["any_series"]:
            return Format1Settings(**dict(values))
        kind = settings_of(info.data["architecture"])
        return kind(**{name: value for name, value in dict(values).items() if name in kind.model_fields})

    def settings_as[Kind: Settings](self, kind: type[Kind]) -> Kind:
        """The settings, for code that serves only architectures of that kind."""
        assert isinstance(self.settings, kind)
        return self.settings

    @property
    def is_pretrained(self) -> bool:
        """It has no series, grid or scaling of its own, and takes whatever readings come."""
        return self.architecture == CHRONOS_2

    @property
    def is_slow(self) -> bool:
        """A forecast may take seconds, as Chronos-2 makes it or has a share in it."""
        return self.is_pretrained or self.blended_with is not None

    @property
    def unblended(self) -> Spec:
        """That of the trained model alone."""
        if self.blended_with is None:
            return self
        return self.model_copy(update={"window": self.blended_with.trained_window, "blended_with": None})

    @property
    def freq(self) -> str | None:
        return self.grid.freq if self.grid else None

    @property
    def gives_quantiles(self) -> bool:
        """Whether its runtime does, as a network's has since store format 2."""
        return self.any_series and self.architecture in NETWORKS

    @property
    def reads_times(self) -> bool:
        return self.calendar or self.holidays is not None

    @property
    def needs_times(self) -> bool:
        """A model of store format 1 cannot do without its calendar. Later ones can."""
        return self.holidays is not None or (self.calendar and not self.any_series)

    @property
    def places(self) -> dict[str, int]:
        """The column of each series."""
        # A pretrained model's names come from requests, and must not be kept.
        return _places.__wrapped__(self.series) if self.is_pretrained else _places(self.series)

    @property
    def short_cycle(self) -> int:
        """The longest cycle that a window shows twice, or else 1."""
        cycles = (self.season, *(self.grid.seasons if self.grid else ()))
        return max((cycle for cycle in cycles if 2 * cycle <= self.window), default=1)

    @property
    def cycles(self) -> tuple[int, ...]:
        """The shortest and the longest of the cycles that fit in a window."""
        fitting = [
            cycle for cycle in (self.season, *(self.grid.seasons if self.grid else ())) if 1 < cycle <= self.window
        ]
        return tuple(sorted({min(fitting), max(fitting)})) if fitting else ()

    def reading_options(self, given: ReadOptions) -> ReadOptions:
        """A file is read as the training data was, unless told otherwise. A pretrained model has met no file."""
        return given if self.is_pretrained else self.read_options.for_later_files(given)

    def columns(self, names: tuple[str, ...]) -> list[int]:
        places = self.places
        return [places[name] for name in names]

    def targets_among(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """A new series is forecast too."""
        if len(self.targets) == len(self.series):
            return names
        others = set(self.series).difference(self.targets)
        return tuple(name for name in names if name not in others)


@lru_cache(maxsize=256)
def _places(series: tuple[str, ...]) -> dict[str, int]:
    return {name: column for column, name in enumerate(series)}
