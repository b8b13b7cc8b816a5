"""Ask a forecastd server for forecasts."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self, Unpack
from urllib.parse import quote

import httpx
import numpy as np
import pandas as pd
from cachetools import LRUCache

from forecastd.request_forms import JSON, NPY, Answer, Message, answer_of, as_array, as_document
from forecastd.sent_rows import SentRows
from forecastd.sources import ReadKeywords, Source, as_levels, read
from forecastd.tables import forecast_table
from forecasting.errors import ForecastdError, InputError
from forecasting.query import Future, split_future
from forecasting.readings import Readings, place_readings
from forecasting.spec import Spec

SENT_BYTES = 256 << 20
# Of a stream that is sent in parts, this many windows are kept, in case a new version reads more.
WINDOWS_KEPT = 4
TOO_FAR = "urn:forecastd:too-far"


class ServerError(ForecastdError):
    """The server refused a request or could not be reached. The message is the server's `detail`."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        """The HTTP status; None if no answer came."""


class ConflictError(ServerError):
    """409, as when the server no longer has a stream's rows."""

    def __init__(self, detail: str, status: int | None = 409, kind: str = "about:blank") -> None:
        super().__init__(detail, status)
        self.kind = kind
        """The `type` of the server's problem document."""


class _Described(NamedTuple):
    digest: str
    version: int
    spec: Spec


class _Question(NamedTuple):
    name: str
    version: int | str | None
    spec: Spec
    readings: Readings
    future: Future | None
    options: dict[str, Any]
    """`horizon`, `quantiles` and `stream`."""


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
        self._sent: LRUCache[tuple[str, str], SentRows] = LRUCache(SENT_BYTES, _size_of)
        self._sent_lock = threading.Lock()

    def forecast(
        self,
        name: str,
        readings: Source,
        *,
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        version: int | str | None = None,
        stream: str | None = None,
        append: bool = False,
        **reading: Unpack[ReadKeywords],
    ) -> pd.DataFrame:
        """Forecast the steps after the last row. It takes and gives what `Model.predict` does.

        Args:
            name: The model's name.
            readings: A DataFrame, wide or long, or the path of a file. Only the rows that the model reads are sent.
            horizon: How many steps. The default is all that the model gives.
            quantiles: Levels from 0.01 to 0.99.
            version: A number or an alias. The default is the alias `default`.
            stream: A name for a live feed. The server then scores its forecasts, adapts its intervals and looks for
                anomalies, which come back in `attrs["anomalies"]`. Only rows that the server lacks are sent.
            append: The readings hold only the stream's new or corrected rows. Otherwise they hold a whole window.

        Raises:
            InputError: The readings cannot be read.
            ServerError: The server refused them, stayed busy, or could not be reached.
        """
        levels = as_levels(quantiles)

        options = {"horizon": horizon, "quantiles": levels, "stream": stream}
        if append and stream is None:
            raise InputError("`append` needs `stream`, the name of the feed")

        def ask(spec: Spec, wanted: int | str | None) -> pd.DataFrame:
            sent = self._recall(name, stream)
            # One row does not show its step.
            grid = sent.readings.timeline.grid if append and sent and sent.readings.timeline else None
            as_read = spec.model_copy(update={"grid": grid}) if grid and not spec.grid else spec
            past, future = split_future(spec, read(readings, reading, as_read), horizon)
            question = _Question(name, wanted, spec, past, future, options)
            if append:
                answer, past = self._append(question, sent)
            else:
                answer = self._whole(question) if stream is None else self._to_stream(question, sent)
            if answer.tables.shape[-1] != len(answer.series):
                raise InputError("the version that answered forecasts other series")
            spread = dict(zip(levels, answer.tables[1:], strict=True))
            notes = [*past.notes, *answer.fields.get("notes", ())]
            table = forecast_table(readings, past, answer.series, answer.tables[0], spread, notes)
            table.attrs["version"] = answer.version
            if stream is not None:
                table.attrs["anomalies"] = answer.fields.get("anomalies", [])
            return table

        # The readings are read as the version says. That is asked once, and again when the version may have changed.
        if earlier := self._described.get((name, version)):
            try:
                if (table := ask(earlier.spec, version)).attrs["version"] == earlier.version:
                    return table
            except (InputError, ServerError) as error:
                unfit = isinstance(error, InputError) or error.status in (409, 422)
                if not unfit or self._describe(name, version).digest == earlier.digest:
                    raise
        described = self._describe(name, version)
        return ask(described.spec, described.version)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _whole(self, question: _Question) -> Answer:
        spec, readings, rows = question.spec, question.readings, len(question.readings.values)
        # A stream's columns go by name, in case the version has changed and has other series.
        message = None if question.options["stream"] else as_array(spec, readings, question.options)
        newest = np.arange(max(rows - spec.window, 0), rows)
        return self._post(question, message or as_document(readings, newest, question.future, question.options))

    def _to_stream(self, question: _Question, sent: SentRows | None) -> Answer:
        """The revision makes sure that the server's other rows are still those that were sent from here."""
        readings, window, answer = question.readings, question.spec.window, None
        has_inputs = readings.inputs or readings.static
        if sent and not has_inputs and (rows := sent.changed_rows(readings, window)) is not None:
            options = question.options | {"append": True, "revision": sent.revision}
            with suppress(ConflictError):
                answer = self._post(question, as_document(readings, rows, question.future, options))
        answer = answer or self._whole(question)
        self._keep(question, SentRows.newest(readings, window, answer.revision))
        return answer

    def _append(self, question: _Question, sent: SentRows | None) -> tuple[Answer, Readings]:
        """Also gives readings that end where the stream does, which may be after the caller's."""
        readings, future, options = question.readings, question.future, question.options
        if (timeline := readings.timeline) is None:
            raise InputError("`append` needs readings with times")
        most_rows = WINDOWS_KEPT * question.spec.window
        joined = sent and sent.with_rows(readings, question.spec.window, most_rows)
        if joined is None and readings.fills(question.spec.window):
            joined = SentRows.newest(readings, most_rows)
        rows = np.arange(len(readings.values))[-most_rows:]
        rows = rows[~np.isnan(readings.values[rows]).all(1) | (rows == rows[-1])]
        # An empty cell may only be one that a table did not list, and another writer may have sent its reading.
        appending = options | {"append": True, "erase": False}
        try:
            answer = self._post(question, as_document(readings, rows, future, appending), JSON)
        except ConflictError as conflict:
            if joined is None or readings.inputs:
                raise
            everything = np.arange(len(joined.readings.values))
            is_whole = len(everything) >= question.spec.window
            # As an append, they cannot displace another writer's rows. But less than a window cannot be sent as one.
            if not is_whole and conflict.kind == TOO_FAR:
                raise
            again = appending if is_whole else options
            answer = self._post(question, as_document(joined.readings, everything, future, again), JSON)
        if joined:
            self._keep(question, joined)
        first_step = place_readings(np.empty((1, 0)), (), end=answer.fields["timestamps"][0], grid=timeline.grid)
        assert first_step.timeline is not None
        shift = first_step.timeline.first - timeline.first - timeline.rows
        return answer, replace(readings, timeline=timeline.span(shift, shift + timeline.rows))

    def _recall(self, name: str, stream: str | None) -> SentRows | None:
        with self._sent_lock:
            return None if stream is None else self._sent.get((name, stream))

    def _keep(self, question: _Question, sent: SentRows) -> None:
        with self._sent_lock:
            self._sent[question.name, question.options["stream"]] = sent

    def _post(self, question: _Question, message: Message, accept: str = NPY) -> Answer:
        spec, series, (body, media_type, parameters) = question.spec, question.readings.series, message
        # An array does not name its series.
        accept = accept if question.readings.named else JSON
        headers = {"Content-Type": media_type, "Accept": accept}
        response = self._request("POST", "forecast", question.name, question.version, parameters, headers, body)
        # A pretrained model learns from the request which series are known, and so not forecast.
        targets = tuple(name for name in spec.targets_among(series) if name not in (question.future or ()))
        answer = answer_of(response, targets, question.options["quantiles"])
        return answer or self._post(question, message, JSON)

    def _describe(self, name: str, version: int | str | None) -> _Described:
        manifest = self._request("GET", "models", name, version, {}, {}).json()
        described = _Described(manifest["digest"], manifest["version"], Spec.model_validate(manifest))
        self._described[name, version] = described
        return described

    def _request(
        self,
        method: str,
        route: str,
        name: str,
        version: int | str | None,
        parameters: dict[str, Any],
        headers: dict[str, str],
        body: bytes | None = None,
    ) -> httpx.Response:
        parameters = parameters if version is None else parameters | {"version": version}
        path = f"{route}/{quote(name, safe='')}"
        request = self._http.build_request(method, path, params=parameters, headers=headers, content=body)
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
        if response.is_success and ("X-Model-Version" in response.headers if body else kind.startswith(JSON)):
            return response
        if kind.startswith("application/problem+json"):
            problem = response.json()
            if response.status_code == 409:
                raise ConflictError(problem["detail"], kind=problem["type"])
            raise ServerError(problem["detail"], response.status_code)
        # A proxy on the way, or another program at that address, has answered.
        detail = f"the answer is not forecastd's: {response.status_code} {response.reason_phrase}"
        raise ServerError(detail, response.status_code)


def _size_of(sent: SentRows) -> int:
    return min(sent.readings.values.nbytes + 1000, SENT_BYTES)
