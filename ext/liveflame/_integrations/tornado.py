"""Tornado's requests. A handler is not told which rule has found it, so we look that up."""

from __future__ import annotations

import weakref

from liveflame._integrations.names import without_anchors
from liveflame._operations._calls import begin_request, current_request, route

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import Scope


# For each application and class of handler, the patterns that lead to it, with their templates.
_patterns: weakref.WeakKeyDictionary[Any, dict[type, list[tuple[Any, str]]]]
_patterns = weakref.WeakKeyDictionary()


def _hook_requests(integration: Integration, web: ModuleType) -> None:
    integration.around(web, "RequestHandler._execute", _begin)
    integration.before(web, "RequestHandler.flush", _on_reply)
    integration.after(web, "Application.add_handlers", lambda app, _: _patterns.pop(app, None))


def _begin(handler: Any, /, *args: object, **kwargs: object) -> Scope | None:
    request = handler.request
    template = _template_of(handler, request.path)
    scope = begin_request(... if hasattr(handler, "ws_connection") else request.method, request)
    if scope is not None and template is not None:
        route(template)
    return scope


def _template_of(handler: Any, path: str) -> str | None:
    application = handler.application
    known = _patterns.get(application)
    if known is None:
        known = {}
        _add_patterns(application.default_router, known)
        _patterns[application] = known
    found = known.get(type(handler), ())
    for regex, template in found:
        if len(found) == 1 or regex.match(path):
            return template
    return None


def _add_patterns(router: Any, known: dict[type, list[tuple[Any, str]]]) -> None:
    for rule in getattr(router, "rules", ()):
        regex = getattr(rule.matcher, "regex", None)
        if not isinstance(rule.target, type):
            _add_patterns(rule.target, known)
        elif regex is not None:
            known.setdefault(rule.target, []).append((regex, without_anchors(regex.pattern)))


def _on_reply(handler: Any, include_footers: bool = False) -> None:
    scope = current_request()
    if scope is not None:
        scope.finish_if_from(handler.request)


HOOKS = {"tornado.web": _hook_requests}
