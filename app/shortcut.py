"""Call the POST routes past FastAPI's middleware and reading, which cost a fifth of a small forecast."""

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send


def with_shortcut(api: FastAPI) -> ASGIApp:
    """Their endpoints take a bare request. What must apply to them wraps the result, as the gate does."""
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
