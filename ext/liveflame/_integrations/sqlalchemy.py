"""SQLAlchemy's queries, async ones too: its greenlet shares the context of the task.

Its events do not serve: to add a listener while another thread runs a query raises in that thread.
"""

from __future__ import annotations

from liveflame._integrations.names import DIALECTS
from liveflame._operations._calls import OTHER_DIALECT, begin_query

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from liveflame._integrations.integration import Integration
    from liveflame._operations._calls import QueryRun


def _hook_dialects(integration: Integration, module: ModuleType) -> None:
    for name, dialect in list(vars(module).items()):
        if isinstance(dialect, type) and dialect.__module__ == module.__name__:
            for method in vars(dialect).keys() & {"do_execute_no_params", "do_executemany"}:
                integration.around(module, f"{name}.{method}", _begin)


def _hook_default(integration: Integration, default: ModuleType) -> None:
    integration.around(default, "DefaultDialect.do_execute", _begin)
    _hook_dialects(integration, default)


def _begin(
    dialect: Any, cursor: object, statement: object, *args: object, **kwargs: object
) -> QueryRun | None:
    return begin_query(statement, DIALECTS.get(dialect.name, OTHER_DIALECT))


HOOKS = {
    "sqlalchemy.engine.default": _hook_default,
    "sqlalchemy.dialects.mssql.pyodbc": _hook_dialects,
    "sqlalchemy.dialects.mysql.mysqldb": _hook_dialects,
    "sqlalchemy.dialects.oracle.cx_oracle": _hook_dialects,
    "sqlalchemy.dialects.postgresql.psycopg2": _hook_dialects,
}
