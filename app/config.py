"""Server settings. Each is a flag of `forecastd serve` and a FORECASTD_* variable."""

import ipaddress
import os
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from forecasting.errors import InputError

MIB = 1 << 20


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    store: str = "./models"
    poll_seconds: float = Field(1, gt=0, le=86_400, description="seconds between checks of the store for changes")
    host: str = Field("127.0.0.1", description="address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="port to listen on")
    redis_url: str | None = Field(None, description="Redis for the cache, streams and live scores", repr=False)
    cache_ttl: float = Field(300, ge=0, le=1e8, description="seconds to keep an answer; 0 turns the cache off")
    cache_mb: int = Field(32, ge=1, description="size of the cache that is used without Redis")
    streams_mb: int = Field(512, ge=1, description="room for streams, in Redis or else in the process")
    workers: int = Field(1, ge=1, description="server processes")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="auto takes a CUDA GPU if there is one")
    max_body_mb: int = Field(16, ge=1, description="largest request body, once unpacked")
    header_timeout: float = Field(10, gt=0, description="seconds allowed for sending a request's headers")
    body_timeout: float = Field(30, gt=0, description="seconds allowed for each of a body, its decoding and its answer")
    keep_alive: int = Field(75, ge=1, description="seconds to keep an idle connection; more than a load balancer does")
    queue_requests: int = Field(256, ge=1, description="most requests waiting for an answer, per worker")
    queue_mb: int = Field(64, ge=1, description="most bytes of bodies, and again of unsent answers, per worker")
    no_auth: bool = Field(False, description="allow listening beyond loopback without FORECASTD_API_KEYS")
    api_keys: str = Field("", repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        values = {name: value for name in cls.model_fields if (value := os.environ.get(variable(name)))}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            raise InputError(
                f"--{name.replace('_', '-')} ({variable(name)}): {fault['msg']}; found {fault['input']!r}"
            ) from None

    @property
    def keys(self) -> list[str]:
        return self.api_keys.replace(",", " ").split()

    def check(self) -> None:
        if self.api_keys and not self.keys:
            raise InputError("FORECASTD_API_KEYS must hold keys separated by commas; found only separators")
        if not (self.keys or self.no_auth or _is_loopback(self.host)):
            raise InputError(f"--host {self.host} is open to other machines: set FORECASTD_API_KEYS, or pass --no-auth")
        if self.redis_url:
            from redis.connection import parse_url

            try:
                parse_url(self.redis_url)
            except ValueError:
                # The URL may hold a password, so it is not shown.
                raise InputError("--redis-url must look like redis://[:PASSWORD@]HOST[:PORT][/DB]") from None


def variable(setting: str) -> str:
    return f"FORECASTD_{setting.upper()}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
