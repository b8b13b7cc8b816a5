"""Ask a forecastd server for forecasts."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, Unpack
from urllib.parse import quote

import httpx
import numpy as np
import orjson
import pandas as pd

from forecastd.sources import ReadKeywords, Source, as_levels, read
from forecastd.tables import forecast_table
from forecasting.documents import as_json
from forecasting.errors import ForecastdError, InputError
from forecasting.query import Future, split_future
from forecasting.readings import Readings
from forecasting.readings.time.zones import is_fixed
from forecasting.spec import Spec


class ServerError(ForecastdError):
    """The server refused a request or could not be reached. The message is the server's `detail`."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        """The HTTP status; None if no answer came."""


class _Described(NamedTuple):
    digest: str
    version: int
    spec: Spec


class Client:
    """A connection to a server. Keep one for many forecasts; threads may share it.

    Args:
        url: Such as `http://127.0.0.1:8000`.
        api_key: One of the server's `FORECASTD_API_KEYS`, if it has any.
        timeout: Seconds to wait for a connection, for an answer, and at most before a retry.
        retries: How often to try again when the server is busy (503), after the pause that it asks for.
    """

    def __init__(self, url: str, api_key: str | None = None, *, timeout: float = 30, retries: int = 3) -> None:
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._timeout, self._retries = timeout, retries
        self._described: dict[tuple[str, int | str | None], _Described] = {}

    def forecast(
        self,
        name: str,
        readings: Source,
        *,
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        version: int | str | None = None,
        stream: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pd.DataFrame:
        """Forecast the steps after the last row. It takes and gives what `Model.predict` does.

        Args:
            name: The model's name.
            readings: A DataFrame, wide or long, or the path of a file. Only the rows that the model reads are sent.
            horizon: How many steps. The default is all that the model gives.
            quantiles: Levels from 0.01 to 0.99.
            version: A number or an alias. The default is the alias `default`.
            stream: A name for a live feed, to have the server score its forecasts.

        Raises:
            InputError: The readings cannot be read.
            ServerError: The server refused them, stayed busy, or could not be reached.
        """
        levels = as_levels(quantiles)

        def ask(spec: Spec) -> pd.DataFrame:
            past, future = split_future(spec, read(readings, reading, spec), horizon)
            body = _window_of(past, spec.window, future) | {"horizon": horizon, "quantiles": levels, "stream": stream}
            answer = self._request("POST", "forecast", name, version, as_json(body))
            points = np.array(answer["forecast"], float)
            spread = {level: np.array(answer["quantiles"][repr(level)], float) for level in levels}
            notes = [*past.notes, *answer.get("notes", ())]
            table = forecast_table(readings, past, answer["series"], points, spread, notes)
            table.attrs["version"] = answer["version"]
            return table

        # The readings are read as the version says. That is asked once, and again when the version may have changed.
        if earlier := self._described.get((name, version)):
            try:
                if (table := ask(earlier.spec)).attrs["version"] == earlier.version:
                    return table
            except (InputError, ServerError) as error:
                unfit = isinstance(error, InputError) or error.status == 422
                if not unfit or self._describe(name, version).digest == earlier.digest:
                    raise
        return ask(self._describe(name, version).spec)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _describe(self, name: str, version: int | str | None) -> _Described:
        manifest = self._request("GET", "models", name, version)
        described = _Described(manifest["digest"], manifest["version"], Spec.model_validate(manifest))
        self._described[name, version] = described
        return described

    def _request(self, method: str, route: str, name: str, version: int | str | None, body: bytes | None = None) -> Any:
        request = self._http.build_request(
            method,
            f"{route}/{quote(name, safe='')}",
            params={} if version is None else {"version": version},
            headers={"Content-Type": "application/json"} if body else {},
            content=body,
        )
        try:
            response = self._http.send(request)
            for _ in range(self._retries):
                pause = response.headers.get("Retry-After", "")
                seconds = int(pause) if pause.isdecimal() else 1
                if response.status_code != 503 or seconds > self._timeout:
                    break
                time.sleep(seconds)
                response = self._http.send(request)
        except httpx.HTTPError as error:
            address = self._http.base_url.copy_with(userinfo=b"")
            raise ServerError(f"no answer from {address}: {type(error).__name__}: {error}") from error
        kind = response.headers.get("Content-Type", "")
        if response.is_success and kind.startswith("application/json"):
            return orjson.loads(response.content)
        if kind.startswith("application/problem+json"):
            raise ServerError(response.json()["detail"], response.status_code)
        # A proxy on the way, or another program at that address, has answered.
        detail = f"the answer is not forecastd's: {response.status_code} {response.reason_phrase}"
        raise ServerError(detail, response.status_code)


def _window_of(readings: Readings, window: int, future: Future | None) -> dict[str, Any]:
    """The fields of a request that hold the newest rows."""
    rows = len(readings.values)
    fields: dict[str, Any] = {"window": np.ascontiguousarray(readings.values[-window:]), "future": future}
    if readings.named:
        fields["series"] = readings.series
    if (timeline := readings.timeline) is not None:
        fields["timestamps"] = timeline.span(max(rows - window, 0), rows).iso()
        if timeline.zone and not is_fixed(timeline.zone):
            fields["timezone"] = timeline.zone
    return fields
