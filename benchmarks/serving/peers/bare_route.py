"""What our libraries alone cost: no framework, checks, scaling, batching, metrics or log."""

import numpy as np
import onnx_model
import orjson
import simdjson

from forecasting.allocator import keep_freed_memory

keep_freed_memory(32 << 20)
run = onnx_model.load()
parser = simdjson.Parser()


def forecast(body):
    window = parser.parse(body)["window"]
    values = np.frombuffer(window.as_buffer(of_type="d")).reshape(1, len(window), -1)
    return orjson.dumps({"forecast": run(values.astype(np.float32))[0]}, option=orjson.OPT_SERIALIZE_NUMPY)


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    chunks, more = [], True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            return
        chunks.append(message["body"])
        more = message["more_body"]
    content = forecast(b"".join(chunks))
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(content))]})
    await send({"type": "http.response.body", "body": content})
