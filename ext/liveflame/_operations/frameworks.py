"""Learns a request's route template at the moment that its framework has found it.

Routing a second time would cost more, and run the application's converters twice. So each framework
that the program has imported gets one hook, which does nothing outside a request of ours.
"""

from __future__ import annotations

import _thread
import functools
import sys

from liveflame._operations.requests import handling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, Callable

_modules_seen = [0]
_lock = _thread.allocate_lock()


def hook_imported() -> None:
    """Call this before each request: an application may be imported late."""
    count = len(sys.modules)
    if count == _modules_seen[0] or not _lock.acquire(blocking=False):
        return
    try:
        waiting = False
        for name, hook in list(_HOOKS.items()):
            module = sys.modules.get(name)
            if getattr(getattr(module, "__spec__", None), "_initializing", False):
                waiting = True
            elif module is not None:
                del _HOOKS[name]
                hook(module)
        _modules_seen[0] = 0 if waiting else count
    finally:
        _lock.release()


def _wrap(owner: Any, name: str, wrapper_of: Callable[[Any], Any]) -> None:
    """A release that has no such method is left alone, and its requests unrouted."""
    old = vars(owner).get(name) if owner is not None else None
    if old is not None:
        setattr(owner, name, functools.wraps(old)(wrapper_of(old)))


def _flask(signals: ModuleType) -> None:
    # Before 2.3, Flask has signals only if blinker is installed.
    if hasattr(signals.request_started, "receivers"):
        signals.request_started.connect(_on_flask_request, weak=False)


def _on_flask_request(app: object, **extra: object) -> None:
    request = handling.get()
    if request is not None:
        rule = sys.modules["flask"].request.url_rule
        if rule is not None:
            request.route(rule.rule)


def _werkzeug(dispatcher: ModuleType) -> None:
    _wrap(getattr(dispatcher, "DispatcherMiddleware", None), "__call__", _noting_dispatch)


def _noting_dispatch(call: Any) -> Any:
    def dispatch(self: Any, environ: Any, start_response: Any) -> Any:
        request = handling.get()
        if request is not None:
            path = environ.get("PATH_INFO", "") + "/"
            mounts = [prefix for prefix in self.mounts if path.startswith(prefix + "/")]
            if mounts:
                request.mount(max(mounts, key=len))
        return call(self, environ, start_response)

    return dispatch


def _django(base: ModuleType) -> None:
    _wrap(getattr(base, "BaseHandler", None), "resolve_request", _noting_match)


def _noting_match(resolve: Any) -> Any:
    def resolve_request(*args: Any, **kwargs: Any) -> Any:
        match = resolve(*args, **kwargs)
        request = handling.get()
        route = getattr(match, "route", None)
        if request is not None and isinstance(route, str):
            route = route[1:] if route.startswith("^") else route
            is_anchored = route.endswith("$") and not route.endswith("\\$")
            request.route("/" + (route[:-1] if is_anchored else route))
        return match

    return resolve_request


def _starlette(routing: ModuleType) -> None:
    _wrap(getattr(routing, "Route", None), "handle", _noting_route)
    _wrap(getattr(routing, "WebSocketRoute", None), "handle", _noting_route)
    _wrap(getattr(routing, "Mount", None), "handle", _noting_mount)


def _fastapi(routing: ModuleType) -> None:
    _wrap(getattr(routing, "APIRoute", None), "handle", _noting_route)


# These two return the coroutine, so that no frame of theirs is in a stack or a traceback.
def _noting_route(old: Any) -> Any:
    def handle(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        request = handling.get()
        if request is not None:
            request.route(_path_of(self, scope))
        return old(self, scope, receive, send)

    return handle


def _noting_mount(old: Any) -> Any:
    def handle(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        request = handling.get()
        if request is not None:
            request.mount(getattr(self, "path", ""))
        return old(self, scope, receive, send)

    return handle


def _path_of(route: Any, scope: Any) -> str:
    """Newer releases of FastAPI keep the prefixes of `include_router` apart from the route."""
    theirs = scope.get("fastapi")
    included = theirs.get("effective_route_context") if isinstance(theirs, dict) else None
    is_included = getattr(included, "original_route", None) is route
    path: str = (is_included and getattr(included, "path", "")) or getattr(route, "path", "")
    return path


_HOOKS: dict[str, Callable[[ModuleType], None]] = {
    "flask.signals": _flask,
    "werkzeug.middleware.dispatcher": _werkzeug,
    "django.core.handlers.base": _django,
    "starlette.routing": _starlette,
    "fastapi.routing": _fastapi,
}
