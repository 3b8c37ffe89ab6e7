"""The applications that Werkzeug mounts under a prefix."""

from __future__ import annotations

from liveflame._operations._calls import begin_wsgi, mount

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration


def _hook_mounts(integration: Integration, dispatcher: ModuleType) -> None:
    integration.before(dispatcher, "DispatcherMiddleware.__call__", _on_mount)


def _on_mount(dispatcher: Any, environ: Any, start_response: object) -> None:
    path = environ.get("PATH_INFO", "") + "/"
    mounts = [prefix for prefix in dispatcher.mounts if path.startswith(prefix + "/")]
    if mounts:
        mount(max(mounts, key=len))


def _hook_requests(integration: Integration, dispatcher: ModuleType) -> None:
    integration.around(dispatcher, "DispatcherMiddleware.__call__", begin_wsgi)


ROUTES = {"werkzeug.middleware.dispatcher": _hook_mounts}
HOOKS = {"werkzeug.middleware.dispatcher": _hook_requests}
