"""The queries of psycopg 3."""

from __future__ import annotations

from liveflame._operations._calls import POSTGRESQL, begin_query

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import QueryRun


def _hook_cursors(integration: Integration, psycopg: ModuleType) -> None:
    for cursor in ("Cursor", "AsyncCursor"):
        integration.around(psycopg, f"{cursor}.execute", _begin)
        integration.around(psycopg, f"{cursor}.executemany", _begin)
    for cursor in ("ServerCursor", "AsyncServerCursor"):
        integration.around(psycopg, f"{cursor}.execute", _begin)


def _begin(
    cursor: object, query: object = None, *args: object, **kwargs: object
) -> QueryRun | None:
    return begin_query(query if isinstance(query, (str, bytes)) else _text_of(query), POSTGRESQL)


def _text_of(query: Any) -> str:
    """Of `psycopg.sql` or a template string. psycopg's own way would adapt each value again."""
    kind = type(query).__name__
    if kind == "Composed":
        return "".join(map(_text_of, query))
    if kind == "SQL":
        return str(query._obj)
    if kind == "Identifier":
        return ".".join('"' + part.replace('"', '""') + '"' for part in query._obj)
    return "?".join(query.strings) if kind == "Template" else "?"


HOOKS = {"psycopg": _hook_cursors}
