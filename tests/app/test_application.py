"""The application as Python sees it, without a server."""

import pytest
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.testclient import TestClient

from app.factory import create_app
from app.wire.answers import Encoded
from app.wire.formats import FORMATS, JSON
from tests.models import HORIZON, WINDOW, waves

BODY = {"window": waves(WINDOW).tolist()}


@pytest.fixture
def app(zoo_path, monkeypatch):
    monkeypatch.setenv("FORECASTD_STORE", str(zoo_path))
    monkeypatch.setenv("FORECASTD_DEVICE", "cpu")
    return create_app()


def test_added_middleware_sees_forecasts_and_refusals(app):
    seen = []

    async def note(request, call_next):
        response = await call_next(request)
        seen.append((request.url.path, response.status_code))
        return response

    app.add_middleware(BaseHTTPMiddleware, dispatch=note)
    with TestClient(app) as client:
        assert len(client.post("/forecast/dsanet", json=BODY).json()["forecast"]) == HORIZON
        assert "south" in client.post("/explain/dsanet", json=BODY).json()["leaned_on"]
        assert client.post("/forecast/dsanet").json()["status"] == 400
    assert seen == [("/forecast/dsanet", 200), ("/explain/dsanet", 200), ("/forecast/dsanet", 400)]


def test_a_wire_format_is_one_entry_in_the_table(app, monkeypatch):
    raw = FORMATS[JSON]._replace(name="raw", encode=lambda given: Encoded(given.results[0].forecast.points.tobytes()))
    monkeypatch.setitem(FORMATS, "application/x-raw", raw)
    with TestClient(app) as client:
        as_json = client.post("/forecast/naive", json=BODY)
        as_raw = client.post(
            "/forecast/naive", json=BODY, headers=dict.fromkeys(("Content-Type", "Accept"), "Application/X-Raw; v=1")
        )
    assert (as_raw.headers["Content-Type"], as_raw.headers["X-Cache"]) == ("application/x-raw", "miss")
    assert memoryview(as_raw.content).cast("d")[0] == as_json.json()["forecast"][0][0]
    assert "application/x-raw" in app.openapi()["paths"]["/forecast/{name}"]["post"]["requestBody"]["content"]


def test_a_generated_client_requires_only_the_window(app):
    """openapi-typescript makes a field required if it has a default."""
    schema = app.openapi()["components"]["schemas"]["ForecastRequest"]
    assert schema["required"] == ["window"]
    assert [name for name, field in schema["properties"].items() if "default" in field] == []
