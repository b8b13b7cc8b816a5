"""The program of the child process that decodes costly bodies. It ends when the server closes its input."""

import pickle
import sys

from app.wire.fields import ForecastOptions
from app.wire.request import trimmed


def answer_one() -> None:
    decode, spec, body, parameters = pickle.load(sys.stdin.buffer)
    try:
        request = trimmed(decode(spec, body, parameters), len(body))
        # A request's other fields may be as large as its body.
        options = ForecastOptions(**request.options.model_dump(include=set(ForecastOptions.model_fields)))
        reply = pickle.dumps(request._replace(options=options))
    except Exception as error:
        reply = pickle.dumps(error)
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer_one()
