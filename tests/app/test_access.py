import http.client
import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from app.config import Config
from forecasting.errors import InputError
from tests.models import WINDOW, stamps, waves
from tests.processes import Server, eventually

BODY = {"window": waves(WINDOW).tolist()}


def test_keys_guard_all_but_health_and_static_files_and_win_over_no_auth(zoo_path):
    with Server(zoo_path, "--no-auth", env={"FORECASTD_API_KEYS": "first-secret, second-secret"}) as server:
        for key in ("first-secret", "second-secret"):
            allowed = server.http.post("/forecast/naive", json=BODY, headers={"Authorization": f"Bearer {key}"})
            assert allowed.status_code == 200
        for header in ("", "Bearer", "Bearer wrong-secret", "Basic first-secret"):
            refused = server.http.post("/forecast/naive", json=BODY, headers={"Authorization": header})
            assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        for path in ("/models", "/models/naive/accuracy", "/metrics", "/unknown"):
            assert server.get(path).status_code == 401
        for path in ("/livez", "/readyz", "/", "/docs", "/static/index.html"):
            assert server.get(path).status_code == 200

        unsent = http.client.HTTPConnection("127.0.0.1", server.port, timeout=10)
        unsent.request("POST", "/forecast/naive", headers={"Content-Length": "1000"})
        assert unsent.getresponse().status == 401
        assert "secret" not in server.log


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "example.invalid"])
def test_listening_beyond_loopback_takes_keys_or_a_flag(host):
    with pytest.raises(InputError, match="FORECASTD_API_KEYS, or pass --no-auth"):
        Config(host=host).check()
    Config(host=host, no_auth=True).check()
    Config(host=host, api_keys="key").check()


def test_logs_are_one_json_line_each_with_ids_and_without_readings(server):
    body = {"window": [[1234.5678, "x", 1]]}
    kept = server.http.post("/forecast/naive", json=body, headers={"X-Request-Id": "trace-1"})
    replaced = server.http.post("/forecast/line%0Abreak", json=body, headers={"X-Request-Id": 'a"b'})
    assert (kept.headers["X-Request-Id"], len(replaced.headers["X-Request-Id"])) == ("trace-1", 16)
    eventually(lambda: replaced.headers["X-Request-Id"] in server.log)
    [line] = [line for line in map(json.loads, server.log.splitlines()) if line.get("id") == "trace-1"]
    assert (line["route"], line["model"], line["status"]) == ("/forecast/{name}", "naive", 422)
    assert "1234.5678" not in server.log


def test_metrics_sum_over_workers_and_callers_cannot_add_labels(zoo_path):
    with Server(zoo_path, "--workers", 2) as server:
        eventually(lambda: server.log.count("startup complete") == 2)
        for number in range(30):
            for name in ("naive", f"made-up-{number}"):
                httpx.post(f"{server.url}/forecast/{name}", json=BODY, trust_env=False)
        served = 'forecastd_requests_total{model="naive",route="/forecast/{name}",status="200"}'
        eventually(lambda: server.metric(served) == 30)
        assert server.metric("forecastd_cache_requests_total") == 30
        assert server.metric("forecastd_loaded_versions") == 2 * 8
        assert server.metric('forecastd_default_data_age_seconds{model="naive"}') > 0
        assert "made-up" not in server.get("/metrics").text


def test_the_openapi_document_is_truthful(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "dsanet"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", checks]
    options = ["--seed", "1", "--max-examples", "25", "--phases", "examples,fuzzing", "--max-redirects", "0"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stdout


def test_a_full_answer_fits_its_schema(server):
    from app.http.schemas import ForecastResponse

    rows = [[None, 1, 2], *BODY["window"][1:]]
    body = {"window": rows[::-1], "timestamps": stamps(WINDOW)[::-1], "quantiles": [0.5], "history": True}
    document = server.forecast("dsanet", body | {"stream": "schema"}).json()
    assert ForecastResponse.model_validate(document, extra="forbid").model_dump() == document
