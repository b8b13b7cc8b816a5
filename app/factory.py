"""Put the application together."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from app.config import MIB, Config
from app.http import openapi, routes
from app.http.forecasts import forecast_routes
from app.http.gate import Gate
from app.http.problems import problem_response
from app.service import Service
from forecasting.allocator import calm_the_collector, keep_freed_memory
from forecasting.errors import ForecastdError

PAGE = Path(__file__).parent / "page"
PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def create_app() -> FastAPI:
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
        exception_handlers=dict.fromkeys((HTTPException, ForecastdError), _refuse),
    )
    api.add_middleware(Gate, keys=config.keys)
    # Routes are tried in order, so the busiest go first.
    api.router.routes[:0] = forecast_routes(service)
    routes.add_model_routes(api.router, service)
    routes.add_health_routes(api.router, service)
    api.mount("/static", StaticFiles(directory=PAGE))

    @api.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    api.openapi = cache(lambda: openapi.document(api, bool(config.keys)))  # type: ignore[method-assign]
    calm_the_collector()
    return api


async def _refuse(_: Request, error: Exception) -> Response:
    return problem_response(error)
