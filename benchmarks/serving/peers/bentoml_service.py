import os

import bentoml
import numpy as np
import onnx_model


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Forecast:
    def __init__(self):
        self.run = onnx_model.load()

    @bentoml.api(batchable=os.environ["BATCHING"] == "on", max_batch_size=8)
    async def forecast(self, window: np.ndarray) -> np.ndarray:
        return self.run(window.astype(np.float32))
