"""Load for MLServer's gRPC, with raw tensors that are serialised ahead. It prints what the scripts for wrk do."""

import asyncio
import sys
import time

import grpc
import numpy as np
from mlserver.grpc.dataplane_pb2 import ModelInferRequest, ModelInferResponse


def serialised(window):
    tensor = {"name": "window", "datatype": "FP32", "shape": [1, *window.shape]}
    request = ModelInferRequest(model_name="m", inputs=[tensor], raw_input_contents=[window.astype("<f4").tobytes()])
    return request.SerializeToString()


async def main(address, windows_file, seconds, connections):
    bodies, waits = [serialised(window) for window in np.load(windows_file)], []
    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        assert ModelInferResponse.FromString(await infer(bodies[0])).raw_output_contents

        async def call_until(deadline):
            while (sent := time.monotonic()) < deadline:
                await infer(bodies[len(waits) % len(bodies)])
                waits.append(time.monotonic() - sent)

        started = time.monotonic()
        await asyncio.gather(*(call_until(started + float(seconds)) for _ in range(int(connections))))
        print(0, len(waits) / (time.monotonic() - started), *(1000 * np.percentile(waits, [50, 99])))


asyncio.run(main(*sys.argv[1:]))
