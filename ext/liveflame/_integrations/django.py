"""Django's requests and queries.

Its own hooks do not serve. Under ASGI a signal's receiver runs in another context, and a list of
`execute_wrappers` belongs to one connection, whose `execute_wrapper()` blocks would pop ours.
"""

from __future__ import annotations

from liveflame._integrations.names import DIALECTS, without_anchors
from liveflame._operations._calls import (
    OTHER_DIALECT,
    begin_query,
    begin_request,
    current_request,
    route,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import QueryRun, Scope


def _hook_routes(integration: Integration, base: ModuleType) -> None:
    integration.after(base, "BaseHandler.resolve_request", _on_route)


def _on_route(handler: Any, match: Any) -> None:
    template = getattr(match, "route", None)
    if isinstance(template, str):
        route("/" + without_anchors(template))


def _hook_requests(integration: Integration, base: ModuleType) -> None:
    integration.after(base, "BaseHandler.get_response", _on_stream)
    integration.around(base, "BaseHandler.get_response", _begin)
    if hasattr(base.BaseHandler, "get_response_async"):
        integration.around(base, "BaseHandler.get_response_async", _begin_async)


def _begin(handler: Any, request: Any) -> Scope | None:
    return begin_request(request.method, request.META)


def _begin_async(handler: Any, request: Any) -> Scope | None:
    return begin_request(request.method, getattr(request, "scope", request))


def _on_stream(handler: Any, response: Any) -> None:
    if response.streaming:
        request = current_request()
        if request is not None and request.stream():
            response._resource_closers.append(request.leave)


def _hook_queries(integration: Integration, utils: ModuleType) -> None:
    integration.around(utils, "CursorWrapper._execute", _begin_query)
    integration.around(utils, "CursorWrapper._executemany", _begin_query)


def _begin_query(cursor: Any, sql: object, *rest: object) -> QueryRun | None:
    return begin_query(sql, DIALECTS.get(cursor.db.vendor, OTHER_DIALECT))


ROUTES = {"django.core.handlers.base": _hook_routes}
HOOKS = {"django.core.handlers.base": _hook_requests, "django.db.backends.utils": _hook_queries}
