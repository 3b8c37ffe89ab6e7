"""Flask's requests."""

from __future__ import annotations

import sys
from types import GeneratorType

from liveflame._operations._calls import begin_wsgi, current_request, route

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration


def _hook_routes(integration: Integration, app: ModuleType) -> None:
    get_request = sys.modules["flask.globals"].request._get_current_object

    def on_route(app: object, *context: object) -> None:
        try:
            rule = get_request().url_rule
        except RuntimeError:  # the program has called it outside a request
            return
        if rule is not None:
            route(rule.rule)

    # The signal `request_started` comes at the same moment, but costs several microseconds.
    integration.before(app, "Flask.preprocess_request", on_route)


def _hook_requests(integration: Integration, app: ModuleType) -> None:
    # No signal comes before the middlewares and the session, which are part of a request's time.
    integration.around(app, "Flask.__call__", begin_wsgi)
    integration.after(app, "Flask.process_response", _on_stream)


def _on_stream(app: Any, response: Any) -> None:
    if isinstance(response.response, GeneratorType) and not response.direct_passthrough:
        request = current_request()
        if request is not None and request.stream():
            response.call_on_close(request.leave)


ROUTES = {"flask.app": _hook_routes}
HOOKS = {"flask.app": _hook_requests}
