"""Celery's tasks, by name."""

from __future__ import annotations

from liveflame._operations._calls import begin_job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import Scope


_running: dict[int, Scope] = {}  # by the address of the task's request


def _hook_tasks(integration: Integration, signals: ModuleType) -> None:
    integration.connect(signals.task_prerun, _begin)
    integration.connect(signals.task_postrun, _end)


def _begin(task: Any = None, **extra: object) -> None:
    scope = begin_job(task.name) if task is not None else None
    if scope is not None:
        _running[id(task.request)] = scope


def _end(task: Any = None, **extra: object) -> None:
    scope = _running.pop(id(task.request), None) if task is not None else None
    if scope is not None:
        scope.leave()


HOOKS = {"celery.signals": _hook_tasks}
