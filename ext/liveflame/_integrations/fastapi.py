"""FastAPI's routes. Its requests pass through Starlette's hook."""

from __future__ import annotations

from liveflame._integrations.starlette import on_route

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from liveflame._integrations.integration import Integration


def _hook_routes(integration: Integration, routing: ModuleType) -> None:
    # In older releases it inherits Starlette's.
    if "handle" in vars(routing.APIRoute):
        integration.before(routing, "APIRoute.handle", on_route)


ROUTES = {"fastapi.routing": _hook_routes}
