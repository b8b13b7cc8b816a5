"""What a fresh process needs to know about a model, apart from its weights."""

from pydantic import BaseModel, ConfigDict, Field

from forecasting.readings import ReadOptions, TimeGrid
from forecasting.settings import Settings


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Scaling(Frozen):
    """Per series, from the training rows."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...] = Field(description="0 for a series that was constant or absent")
    never_negative: tuple[bool, ...]


class Holidays(Frozen):
    region: str = Field(description="a country code, with a subdivision if any: US, DE-BY")
    names: tuple[str, ...] = Field(description="the holidays that training met")


class Spec(Frozen):
    architecture: str
    window: int = Field(description="rows that a request must hold")
    horizon: int = Field(description="most steps that can be forecast")
    series: tuple[str, ...] = Field(description="the columns of a window, in training order")
    targets: tuple[str, ...] = Field(description="the series that are forecast")
    known: tuple[str, ...] = Field((), description="the series whose coming values go in `future`")
    calendar: bool = False
    holidays: Holidays | None = None
    grid: TimeGrid | None = None
    season: int = Field(description="rows in the cycle that seasonal naive repeats")
    read_options: ReadOptions = ReadOptions()
    scaling: Scaling
    bounds: dict[str, tuple[float | None, float | None]] = {}
    settings: Settings

    @property
    def needs_times(self) -> bool:
        return self.calendar or self.holidays is not None

    def columns(self, names: tuple[str, ...]) -> list[int]:
        place = {name: column for column, name in enumerate(self.series)}
        return [place[name] for name in names]
