"""Send a live feed to a server, or replay it through a stream in this process."""

import numpy as np

from app.streams.stream import Stream
from app.wire.fields import ForecastOptions
from app.wire.request import make_request
from forecasting.readings import Readings
from tests.models import WINDOW, stamps


def listed(values):
    return np.where(np.isnan(values), None, values).tolist()


def whole(values, end, stream="feed", rows=WINDOW, **extra):
    """The request for the window that stops before row `end`."""
    return {"window": listed(values[end - rows : end]), "end": stamps(1, end - 1)[0], "stream": stream} | extra


def appended(values, *rows, stream="feed", **extra):
    times = [stamps(1, row)[0] for row in rows]
    return {"window": listed(values[list(rows)]), "timestamps": times, "stream": stream, "append": True} | extra


def accuracy(server, name="ridge"):
    return server.get(f"/models/{name}/accuracy").raise_for_status().json()["versions"]


def replay(forecaster, readings, origins):
    """For each origin, the model's forecast, the stream's, and the anomalies of the row before it."""
    spec, stream, options = forecaster.spec, Stream(), ForecastOptions(stream="feed")
    for start in range(0, len(origins), 16):
        requests = []
        for origin in origins[start : start + 16]:
            first = max(origin - spec.window, 0)
            window = Readings(readings.values[first:origin], readings.series, readings.timeline.span(first, origin))
            requests.append(make_request(spec, window, None, options))
        for request, own in zip(requests, forecaster.forecast([request.query for request in requests]), strict=True):
            feedback = stream.take(spec, request).feedback
            adapted = feedback.applied_to(own, request.query, spec)
            stream.remember("version", request, adapted)
            yield own, adapted, feedback.anomalies
