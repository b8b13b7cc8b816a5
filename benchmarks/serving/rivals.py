"""The other servers, each in its own environment, on loopback, with logs, metrics and usage tracking off."""

import json
import sys
from importlib.metadata import version
from pathlib import Path

import httpx
import numpy as np

from benchmarks.common import WORK, peer_python
from benchmarks.serving.load import CLIENT_CORE, CONNECTIONS, SECONDS, SERVER_CORE, compact, fastest, measure
from tests.processes import Process, eventually, free_port

FOLDER = Path(__file__).with_name("peers")
RUNTIME = f"onnxruntime=={version('onnxruntime')}"


def mlserver_python():
    """MLServer runs on nothing newer than Python 3.12."""
    return peer_python("mlserver", "mlserver==1.7.*", RUNTIME, "httptools", python="python3.12")


def mlserver(port, batching):
    python = mlserver_python()
    folder = WORK / "mlserver-model"
    folder.mkdir(exist_ok=True)
    grpc_port = next(other for other in iter(free_port, None) if other != port)
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": grpc_port, "parallel_workers": 0}
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    model = {"name": "m", "implementation": "mlserver_model.Model"}
    model |= {"max_batch_size": 8, "max_batch_time": 0.002} if batching else {}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))

    def body(window):
        tensor = {"name": "window", "datatype": "FP32", "shape": [1, *window.shape], "data": window.ravel().tolist()}
        return {"inputs": [tensor]}

    return [python.with_name("mlserver"), "start", folder], "/v2/models/m/infer", body


def bentoml(port, batching):
    python = peer_python("bentoml", "bentoml==1.4.*", RUNTIME, "uvloop", "httptools")
    command = [python.with_name("bentoml"), "serve", "bentoml_service:Forecast", "--host", "127.0.0.1", "--port", port]
    return [*command, "--working-dir", FOLDER], "/forecast", lambda window: {"window": [window.tolist()]}


def plain_fastapi(port, batching):
    python = peer_python("fastapi", "fastapi", "uvicorn", "uvloop", "httptools", RUNTIME)
    return _on_uvicorn(python, "plain_fastapi", port)


def bare_route(port, batching):
    return _on_uvicorn(sys.executable, "bare_route", port)


def _on_uvicorn(python, module, port):
    command = [python, "-m", "uvicorn", f"{module}:app", "--host", "127.0.0.1", "--port", port, "--no-access-log"]
    return command, "/forecast", lambda window: {"window": window.tolist()}


BARE = "not a peer: bare route"
SERVERS = {
    "MLServer": (mlserver, (False, True)),
    "BentoML": (bentoml, (False, True)),
    "FastAPI": (plain_fastapi, (False,)),
    BARE: (bare_route, (False,)),
}


def best_of(name, onnx_file, windows):
    """By protocol, the peer's result with its batching on or off, whichever is faster."""
    describe, choices = SERVERS[name]
    runs = [_run(describe, batching, onnx_file, windows) for batching in choices]
    return {protocol: max(run[protocol] for run in runs) for protocol in runs[0]}


def _run(describe, batching, onnx_file, windows):
    port = free_port()
    command, path, body = describe(port, batching)
    env = {"MODEL_FILE": str(onnx_file), "PYTHONPATH": str(FOLDER), "BATCHING": "on" if batching else "off"}
    env |= {"BENTOML_DO_NOT_TRACK": "true", "BENTOML_HOME": str(WORK / "bentoml-home")}
    bodies = [compact(body(window)) for window in windows]
    with Process(command, port, env, cwd=WORK, core=SERVER_CORE) as server:
        with httpx.Client(headers={"Content-Type": "application/json"}, timeout=60, trust_env=False) as client:
            eventually(lambda: client.post(server.url + path, content=bodies[0]).is_success)
        if describe is not mlserver:
            return {"JSON": measure(server, path, bodies)}
        return {"JSON": measure(server, path, bodies, runs=2), "gRPC": _over_grpc(server, windows)}


def _over_grpc(server, windows):
    port = json.loads((WORK / "mlserver-model/settings.json").read_text())["grpc_port"]

    def command(folder, run, seconds):
        np.save(file := Path(folder, "windows.npy"), windows)
        script = FOLDER / "grpc_load.py", f"127.0.0.1:{port}", file, seconds, CONNECTIONS
        return ["taskset", "-c", CLIENT_CORE, mlserver_python(), *script]

    return fastest(server, command, SECONDS, 2)
