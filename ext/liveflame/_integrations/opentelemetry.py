"""OpenTelemetry's current span, whenever its context changes.

A span processor would not do: it hears of a span's start and end, not of where it is current.
"""

from __future__ import annotations

import sys

from liveflame._operations._calls import set_span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration


_NO_SPAN = bytes(16), bytes(8)


def _hook_context(integration: Integration, module: ModuleType) -> None:
    integration.after(module, "ContextVarsRuntimeContext.attach", _on_span)
    integration.after(module, "ContextVarsRuntimeContext.detach", _on_span)


def _on_span(runtime: Any, result: object) -> None:
    propagation = sys.modules.get("opentelemetry.trace.propagation")
    span: Any = runtime.get_current().get(propagation._SPAN_KEY) if propagation else None
    ids: Any = span.get_span_context() if hasattr(span, "get_span_context") else None
    if getattr(ids, "is_valid", False) is True:
        set_span(ids.trace_id.to_bytes(16, "big"), ids.span_id.to_bytes(8, "big"))
    else:
        set_span(*_NO_SPAN)


HOOKS = {"opentelemetry.context.contextvars_context": _hook_context}
