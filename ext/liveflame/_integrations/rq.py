"""RQ's jobs, by the name of their function."""

from __future__ import annotations

from liveflame._operations._calls import begin_job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import Scope


def _hook_jobs(integration: Integration, job: ModuleType) -> None:
    integration.around(job, "Job.perform", _begin)


def _begin(job: Any, *args: object, **kwargs: object) -> Scope | None:
    try:
        name = job.func_name
    except Exception as error:
        if type(error).__name__ != "DeserializationError":
            raise
        return None  # RQ is about to say so
    return begin_job(name) if name else None


HOOKS = {"rq.job": _hook_jobs}
