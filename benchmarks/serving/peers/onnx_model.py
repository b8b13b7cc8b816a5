"""The model as every peer runs it: our file, with our session options."""

import os

import onnxruntime


def load():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(os.environ["MODEL_FILE"], options)
    return lambda windows: session.run(["forecast"], {"window": windows})[0]
