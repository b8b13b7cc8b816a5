"""Put the application together."""

import gc
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from app import openapi, routes
from app.config import MIB, Config
from app.gate import Gate
from app.problems import problem_response
from app.service import Service
from forecasting.allocator import keep_freed_memory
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
    # What exists by now lasts, and a collection that walked it would stall requests for 20 ms.
    gc.freeze()
    gc.set_threshold(20_000)  # A batch makes more than the default of 700 objects, and frees them all.
    return Gate(_with_shortcut(api), config.keys)


def _with_shortcut(api: FastAPI) -> ASGIApp:
    """Call the POST routes past FastAPI's middleware and reading, which cost a fifth of a small forecast."""
    posts = [route for route in api.routes if isinstance(route, APIRoute) and route.methods == {"POST"}]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            for route in posts:
                if match := route.path_regex.match(scope["path"]):
                    scope.update(route=route, path_params=match.groupdict())
                    response = await route.endpoint(Request(scope, receive))
                    return await response(scope, receive, send)
        await api(scope, receive, send)

    return app


async def _refuse(_: Request, error: Exception) -> Response:
    return problem_response(error)
