import sys
from pathlib import Path

import httpx
import pytest

from tests.processes import Process, free_port


@pytest.fixture(autouse=True)
def unpublished(tmp_path, monkeypatch):
    """What a failed publish keeps stays in the test's own folder."""
    monkeypatch.setenv("FORECASTD_UNPUBLISHED", str(tmp_path / "not published"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / "not published"


@pytest.fixture
def s3(monkeypatch):
    """moto's S3 server with one bucket. The explicit endpoint and keys keep every client on loopback."""
    port = free_port()
    with Process([Path(sys.executable).with_name("moto_server"), "-H", "127.0.0.1", "-p", port], port) as server:
        httpx.put(f"{server.url}/bucket", trust_env=False, timeout=60).raise_for_status()
        server.env = {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_REGION": "us-east-1",
        }
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        server.location = "s3://bucket/some/prefix"
        yield server


@pytest.fixture(params=["folder", "s3"])
def location(request, store_path):
    return str(store_path) if request.param == "folder" else request.getfixturevalue("s3").location
