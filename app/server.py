"""Start uvicorn."""

import os
import tempfile
from contextlib import ExitStack

import uvicorn

from app.config import Config
from app.logs import LOG_CONFIG
from forecasting.runtimes import choose_device
from model_store.objects import Objects

GRACE_SECONDS = 25


def check_settings() -> Config:
    config = Config.from_environment()
    config.check()
    choose_device(config.device)
    Objects(config.store)
    return config


def serve(config: Config) -> None:
    with ExitStack() as stack:
        if config.workers > 1 and "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(
            "app.factory:create_app",
            factory=True,
            host=config.host,
            port=config.port,
            workers=config.workers,
            lifespan="on",
            http="app.http.protocol:Protocol",
            ws="none",
            timeout_keep_alive=config.keep_alive,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            log_config=LOG_CONFIG,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=30,
        )
