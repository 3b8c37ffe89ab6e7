"""asyncpg's queries. Its own loggers hear of one only when it is over."""

from __future__ import annotations

from liveflame._operations._calls import POSTGRESQL, begin_query

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import QueryRun


def _hook_connections(integration: Integration, connection: ModuleType) -> None:
    for method in _methods(connection.Connection, "execute"):
        integration.around(connection, f"Connection.{method}", _begin)


def _begin(
    connection: object, query: object = None, /, *args: object, **kwargs: object
) -> QueryRun | None:
    return begin_query(query or kwargs.get("query") or kwargs.get("command"), POSTGRESQL)


def _hook_statements(integration: Integration, prepared: ModuleType) -> None:
    for method in _methods(prepared.PreparedStatement):
        integration.around(prepared, f"PreparedStatement.{method}", _begin_prepared)


def _begin_prepared(statement: Any, /, *args: object, **kwargs: object) -> QueryRun | None:
    return begin_query(statement._query, POSTGRESQL)


def _methods(owner: type, *more: str) -> list[str]:
    newer = vars(owner).keys() & {"executemany", "fetchmany"}
    return ["fetch", "fetchrow", "fetchval", *newer, *more]


HOOKS = {"asyncpg.connection": _hook_connections, "asyncpg.prepared_stmt": _hook_statements}
