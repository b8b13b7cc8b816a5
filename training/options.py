"""What a user can ask of a training run. None means that the value follows from the data."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from forecasting.architectures import ARCHITECTURES


def _known_architecture(name: str) -> str:
    if name not in ARCHITECTURES:
        raise ValueError(f"the choices are {', '.join(ARCHITECTURES)}")
    return name


def _summing_to_one(shares: tuple[float, ...]) -> tuple[float, ...]:
    if len(shares) != 3 or min(shares) <= 0 or abs(sum(shares) - 1) > 1e-6:
        raise ValueError("three shares above 0 that sum to 1 are required, as in 0.6,0.2,0.2")
    return shares


def _in_order(bounds: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = bounds
    if low is not None and high is not None and low > high:
        raise ValueError("the lower bound must not be above the upper one")
    return bounds


Bounds = Annotated[tuple[float | None, float | None], AfterValidator(_in_order)]
Shares = Annotated[tuple[float, ...], AfterValidator(_summing_to_one)]
Promote = Literal["if-better", "always", "never"]


class TrainOptions(BaseModel):
    """The fields are named as `forecastd.train` names its keywords, and are explained there."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: Annotated[str, AfterValidator(_known_architecture)]
    name: str
    window: int | None = Field(default=None, ge=2)
    horizon: PositiveInt | None = None
    split: Shares | None = None
    max_minutes: PositiveFloat | None = None
    max_steps: PositiveInt | None = None
    seed: int = Field(default=0, ge=0, lt=2**62)
    device: str = "auto"
    set: dict[str, Any] = {}
    promote: Promote = "if-better"
    calendar: bool | None = None
    holidays: str | None = None
    known: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    bounds: dict[str | None, Bounds] = {}
    """By series; None stands for all."""
    refit: bool | None = None
    screening: bool | None = None
    with_: str | None = None
    demo: bool = False

    @property
    def refits(self) -> bool:
        """Whoever names a test part wants it left out of the model."""
        return self.split is None if self.refit is None else self.refit

    @property
    def screens(self) -> bool:
        return self.screening is not False


class BacktestOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    split: Shares | None = None
    every: PositiveInt | None = None
    horizon: PositiveInt | None = None
