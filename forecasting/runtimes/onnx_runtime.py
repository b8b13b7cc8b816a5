"""The CPU runtime."""

import os
from typing import Any

from numpy.typing import NDArray

from forecasting.runtimes import Feeds

# Read once, at import; without it the library reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(model: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A pattern is kept for every batch size ever seen, and so would grow with traffic.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxRuntime:
    name = "onnxruntime"
    device = "cpu"

    def __init__(self, model: bytes, threads: int) -> None:
        self._session = open_session(model, threads)
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, feeds: Feeds, outputs: int | None = None) -> list[NDArray[Any]]:
        return self._session.run(self._outputs[:outputs], feeds)
