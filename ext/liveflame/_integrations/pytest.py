"""pytest's tests, by id, with their fixtures.

A plugin would have to be there before pytest starts, and would be listed in its output.
"""

from __future__ import annotations

from liveflame._operations._calls import begin_job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import Scope


def _hook_tests(integration: Integration, runner: ModuleType) -> None:
    integration.around(runner, "runtestprotocol", _begin)


def _begin(item: Any, *args: object, **kwargs: object) -> Scope | None:
    return begin_job(item.nodeid)


HOOKS = {"_pytest.runner": _hook_tests}
