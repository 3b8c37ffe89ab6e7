"""The requests of aiohttp's server. Its middlewares are frozen before `attach` could add one."""

from __future__ import annotations

from liveflame._operations._calls import begin_request, current_request, route

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import Scope


def _hook_requests(integration: Integration, protocol: ModuleType) -> None:
    integration.around(protocol, "RequestHandler._handle_request", _begin)


def _begin(handler: object, request: Any, *rest: object) -> Scope | None:
    message = request._message
    is_socket = message.upgrade and message.headers.get("Upgrade", "").lower() == "websocket"
    # A middleware may clone the request, but not its writer.
    return begin_request(... if is_socket else message.method, request._payload_writer)


def _hook_routes(integration: Integration, dispatcher: ModuleType) -> None:
    integration.before(dispatcher, "UrlMappingMatchInfo.freeze", _on_route)


def _on_route(match: Any) -> None:
    resource = match.route.resource
    if resource is not None:
        is_static = type(resource).__name__ == "StaticResource"
        route(resource.canonical + "/{path}" if is_static else resource.canonical or "/")


def _hook_replies(integration: Integration, response: ModuleType) -> None:
    integration.before(response, "StreamResponse._start", _on_reply)


def _on_reply(response: object, request: Any) -> None:
    scope = current_request()
    if scope is not None:
        scope.finish_if_from(request._payload_writer)


HOOKS = {
    "aiohttp.web_protocol": _hook_requests,
    "aiohttp.web_urldispatcher": _hook_routes,
    "aiohttp.web_response": _hook_replies,
}
