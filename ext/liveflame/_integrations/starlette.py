"""Starlette's requests, and so FastAPI's."""

from __future__ import annotations

from liveflame._operations._calls import begin_asgi, mount, route

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration


def _hook_routes(integration: Integration, routing: ModuleType) -> None:
    integration.before(routing, "Route.handle", on_route)
    integration.before(routing, "WebSocketRoute.handle", on_route)
    integration.before(routing, "Mount.handle", _on_mount)


def on_route(found: Any, scope: Any, receive: object, send: object) -> None:
    """Newer releases of FastAPI keep the prefixes of `include_router` apart from the route."""
    path = None
    if "fastapi" in scope and isinstance(scope["fastapi"], dict):
        included = scope["fastapi"].get("effective_route_context")
        if getattr(included, "original_route", None) is found:
            path = getattr(included, "path", None)
    route(path or getattr(found, "path", ""))


def _on_mount(found: Any, scope: object, receive: object, send: object) -> None:
    mount(getattr(found, "path", ""))


def _hook_requests(integration: Integration, applications: ModuleType) -> None:
    begin = integration.guarded(begin_asgi)

    def wrapper_of(original: Any) -> Any:
        async def call(self: Any, scope: Any, receive: Any, send: Any) -> Any:
            request = begin(scope)
            if request is None:
                return await original(self, scope, receive, send)

            # It need not look like a coroutine function: Starlette wraps it at once.
            def send_reply(message: Any) -> Any:
                request.finish()
                return send(message)

            try:
                return await original(self, scope, receive, send_reply)
            finally:
                request.leave()

        return call

    integration.replace(applications, "Starlette.__call__", wrapper_of)


ROUTES = {"starlette.routing": _hook_routes}
HOOKS = {"starlette.applications": _hook_requests}
