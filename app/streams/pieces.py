"""A stream as the fields of a Redis hash. Its large parts never change, so each is sent and fetched only once."""

from typing import Any

import numpy as np
import orjson
from blake3 import blake3

from app.streams.anomalies import Anomalies, Anomaly
from app.streams.errors import Errors
from app.streams.history import History
from app.streams.inputs import HeldInput
from app.streams.review import Review
from app.streams.rows import Rows
from app.streams.scoring import Made
from app.streams.stream import Stream
from app.streams.wild import WildCells
from forecasting.readings import TimeGrid

SEAL_SIZE = 8
HEAD = "head"
Pieces = dict[str, Any]
"""Each is an array, or something that JSON can hold."""


def pieces_of(stream: Stream) -> Pieces:
    history, review = stream.history, stream.review
    assert history is not None
    pieces: Pieces = {"grid": history.grid, "series": history.series, "wanted": history.wanted}
    pieces |= {f"rows {first}": block for first, block in history.rows.blocks.items()}
    pieces |= {f"forecast {made.origin} {made.digest}": made.values for made in review.forecasts}
    pieces |= {"bounds": review.wild.bounds, "errors": review.errors and review.errors.by_series}
    inputs = [("inputs", *each) for each in history.inputs.items()] + [
        ("static", *each) for each in history.static.items()
    ]
    for number, (_, _, held) in enumerate(inputs):
        pieces |= {f"input{number} {first}": block for first, block in held.rows.blocks.items()}
        pieces[f"categories{number}"] = held.categories
    pieces[HEAD] = {
        "revision": stream.revision,
        "span": [history.first, history.last, history.length],
        "inputs": [[group, name, held.stop] for group, name, held in inputs],
        "errors": review.errors and review.errors[1:],
        "forgotten": review.forgotten,
        "doubtful": list(review.doubtful),
        "wild": [[position, list(names)] for position, names in review.wild.cells.items()],
        "renew_at": review.wild.renew_at,
        "anomalies": list(map(list, review.anomalies.latest)),
        "last_anomalies": dict(review.anomalies.last_by_series),
    }
    return pieces


def stream_of(pieces: Pieces) -> Stream:
    head, series, names = pieces[HEAD], pieces["series"], [name.split() for name in pieces]

    def rows_of(kind: str) -> Rows:
        return Rows(len(series), {int(name[1]): pieces[" ".join(name)] for name in names if name[0] == kind})

    groups: dict[str, dict[str, HeldInput]] = {"inputs": {}, "static": {}}
    for number, (group, name, stop) in enumerate(head["inputs"]):
        groups[group][name] = HeldInput(rows_of(f"input{number}"), pieces[f"categories{number}"], stop)
    grid = TimeGrid.model_validate(pieces["grid"])
    first, last, length = head["span"]
    history = History(grid, series, pieces["wanted"], rows_of("rows"), first, last, length, *groups.values())
    made = sorted((int(name[1]), name[2], " ".join(name)) for name in names if name[0] == "forecast")
    review = Review(
        head["errors"] and Errors(pieces["errors"], *head["errors"]),
        [Made(origin, digest, origin + pieces[name].shape[1], pieces[name]) for origin, digest, name in made],
        head["forgotten"],
        list(head["doubtful"]),
        WildCells({position: list(names) for position, names in head["wild"]}, pieces["bounds"], head["renew_at"]),
        Anomalies([Anomaly(*each) for each in head["anomalies"]], dict(head["last_anomalies"])),
    )
    return Stream(history, review, head["revision"])


def packed(piece: Any) -> bytes:
    """A checksum, a line of JSON, and an array's bytes."""
    if isinstance(piece, np.ndarray):
        content = orjson.dumps({"array": [piece.dtype.str, piece.shape]}) + b"\n" + piece.tobytes()
    else:
        content = orjson.dumps(
            {"value": piece}, default=lambda model: model.model_dump(), option=orjson.OPT_SERIALIZE_NUMPY
        )
    return blake3(content).digest(SEAL_SIZE) + content


def unpacked(stored: bytes) -> Any:
    """Raises ValueError if it is damaged."""
    if stored[:SEAL_SIZE] != blake3(content := stored[SEAL_SIZE:]).digest(SEAL_SIZE):
        raise ValueError("the checksum does not match")
    line, _, data = content.partition(b"\n")
    if "array" in (described := orjson.loads(line)):
        kind, shape = described["array"]
        return np.frombuffer(data, kind).reshape(shape)
    return tuple(value) if isinstance(value := described["value"], list) else value
