"""The program of the child process that decodes costly bodies. It ends when the server closes its input."""

import pickle
import sys

from app.wire.fields import ForecastOptions
from app.wire.request import Request, trimmed


def answer_one() -> None:
    decode, spec, body, parameters = pickle.load(sys.stdin.buffer)
    try:
        decoded = decode(spec, body, parameters)
        reply = pickle.dumps(decoded._replace(requests=[_slim(request, len(body)) for request in decoded.requests]))
    except Exception as error:
        reply = pickle.dumps(error)
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


def _slim(request: Request, body_size: int) -> Request:
    """A request's other fields may be as large as its body."""
    options = ForecastOptions(**request.options.model_dump(include=set(ForecastOptions.model_fields)))
    return trimmed(request, body_size)._replace(options=options)


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer_one()
