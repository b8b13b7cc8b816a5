"""What a user can ask of a training run. None means that the value follows from the data."""

from dataclasses import dataclass, field
from typing import Literal

Bounds = tuple[float | None, float | None]
Shares = tuple[float, float, float]
Promote = Literal["if-better", "always", "never"]


@dataclass(frozen=True)
class TrainOptions:
    architecture: str
    name: str
    window: int | None = None
    horizon: int | None = None
    split: Shares | None = None
    max_minutes: float | None = None
    max_steps: int | None = None
    seed: int = 0
    device: str = "auto"
    settings: dict[str, str] = field(default_factory=dict)
    promote: Promote = "if-better"
    calendar: bool = False
    holidays: str | None = None
    known: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    bounds: dict[str | None, Bounds] = field(default_factory=dict)
    """By series; None stands for all."""
    demo: bool = False
