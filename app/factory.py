"""Put the application together."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from app.config import MIB, Config
from app.http import openapi, routes
from app.http.gate import Gate
from app.http.problems import problem_response
from app.service import Service
from app.shortcut import with_shortcut
from forecasting.allocator import calm_the_collector, keep_freed_memory
from forecasting.errors import ForecastdError

PAGE = Path(__file__).parent / "page"
PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def create_app() -> ASGIApp:
    """Settings come from the environment, which is how each worker process receives them."""
    config = Config.from_environment()
    keep_freed_memory(32 * MIB)
    service = Service(config)
    api = FastAPIOffline(
        title="forecastd",
        version=version("forecastd"),
        summary="Send recent readings; get the next steps.",
        lifespan=lambda _: service.running(),
        redoc_url=None,
        static_url="/docs-static",
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((HTTPException, ForecastdError, Exception), _refuse),
    )
    routes.add_forecast_routes(api.router, service)
    routes.add_model_routes(api.router, service)
    routes.add_health_routes(api.router, service)
    api.mount("/static", StaticFiles(directory=PAGE))

    @api.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    def document() -> dict[str, Any]:
        generated = FastAPI.openapi(api)
        openapi.complete(generated, bool(config.keys))
        return generated

    api.openapi = document  # type: ignore[method-assign]
    calm_the_collector()
    return Gate(with_shortcut(api), config.keys)


async def _refuse(_: Request, error: Exception) -> Response:
    return problem_response(error)
