"""The settings of each architecture. docs/models.md says what each does, and a manifest keeps the values used."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

# A step of fitting takes at most this many of the series.
MOST_SERIES = 192


class Settings(BaseModel):
    """Those of an architecture that has none."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Format1Settings(Settings):
    """Those of a network in store format 1. They are only shown, since it runs from its ONNX file alone."""

    model_config = ConfigDict(extra="allow")


class VARSettings(Settings):
    lags: int = Field(default=1, ge=1)


class NetworkSettings(Settings):
    # The parts that both networks have
    width: int = Field(default=128, ge=4, le=4096)
    depth: int = Field(default=2, ge=0, le=16)
    spans: int = Field(default=40, ge=2)
    level: bool = True
    ar: bool = True
    series_embedding: bool = True

    # How they are fitted
    batch: int = Field(default=32, ge=1, le=65536)
    epochs: float = Field(default=60, gt=0)
    learning_rate: float = Field(default=4e-3, gt=0)
    weight_decay: float = Field(default=0.1, ge=0)
    dropout: float = Field(default=0.15, ge=0, lt=1)
    recency: float = Field(default=0.5, ge=0, le=16)
    huber: float = Field(default=3.0, gt=0)
    near_weight: float = Field(default=0.35, ge=0, le=4)
    muon: bool = True
    averaging: bool = True
    blend: bool = True
    bfloat16: bool = True


class CGMFSettings(NetworkSettings):
    patches: int = Field(default=2, ge=2, le=64)
    channels: int = Field(default=24, ge=2, le=512)
    neighbours: int = Field(default=32, ge=1, le=64)
    coarse_scales: bool = True
    graph_ode: bool = True
    cde_fusion: bool = True


class DSANetSettings(NetworkSettings):
    branch_width: int = Field(default=48, ge=2, le=2048)
    heads: int = Field(default=4, ge=1, le=32)
    attention: bool = True
    global_branch: bool = True
    local_branch: bool = True

    @model_validator(mode="after")
    def _keep_a_branch(self) -> Self:
        if not (self.global_branch or self.local_branch):
            raise ValueError("global_branch and local_branch cannot both be off")
        return self
