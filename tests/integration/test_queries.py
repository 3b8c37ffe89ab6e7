"""Queries through each library, on real databases: counted, named, and without their values."""

import json

import pytest

from calls import operations
from frameworks import report_of
from harness import wait_until
from loops import findings
from servers import postgresql_folder

pytestmark = [pytest.mark.once, pytest.mark.slow]

# Each defines `connect`, and `run`, which passes its parameters as the library does.
DJANGO = """
import django
from django.conf import settings
database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "postgres"}
settings.configure(DATABASES={"default": {**database, "HOST": HOST}})
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
django.setup()
async def connect(): return django.db.connection.cursor()
async def run(cursor, sql, *values): cursor.execute(sql.format("%s"), values or None)
"""
SQLALCHEMY = """
import sqlalchemy
url = f"postgresql+psycopg://postgres@/postgres?host={HOST}"
async def connect(): return sqlalchemy.create_engine(url).connect()
async def run(link, sql, value=None): link.execute(sqlalchemy.text(sql.format(":v")), {"v": value})
"""
SQLALCHEMY_ASYNC = """
import sqlalchemy.ext.asyncio
url = f"postgresql+asyncpg://postgres@/postgres?host={HOST}"
async def connect(): return await sqlalchemy.ext.asyncio.create_async_engine(url).connect()
async def run(link, sql, value=None):
    await link.execute(sqlalchemy.text(sql.format(":v")), {"v": value})
"""
PSYCOPG = """
import psycopg
from psycopg.sql import SQL, Literal
async def connect(): return psycopg.connect(host=HOST, user="postgres")
async def run(link, sql, value=None): link.execute(SQL(sql).format(Literal(value)))
"""
PSYCOPG_ASYNC = """
import psycopg
async def connect(): return await psycopg.AsyncConnection.connect(host=HOST, user="postgres")
async def run(link, sql, *values): await link.execute(sql.format("%s"), values or None)
"""
ASYNCPG = """
import asyncpg
async def connect(): return await asyncpg.create_pool(host=HOST, user="postgres", min_size=1)
async def run(pool, sql, *values): await pool.fetch(sql.format("$1"), *values)
"""
PROGRAM = r"""
async def one_by_one(link):
    for number in range(30):
        await run(link, "SELECT length({})", f"hunter2 {number}")

async def main():
    link, other = await connect(), await connect()
    for _ in range(3):
        with liveflame.operation("list"):
            await one_by_one(link)
            await run(link, "SELECT E'\\' hunter2', $k$ hunter2 $k$, 1 IN (2, 3) -- hunter2")
    try:
        with liveflame.operation("failing"):
            await run(link, "SELECT 'hunter2' + missing")
    except Exception as error:
        print("does not exist" in str(error))
    with liveflame.operation("waiting"):
        await run(other, "SELECT pg_sleep(600)")

asyncio.run(main())
"""
LIBRARIES = {
    "django": DJANGO,
    "sqlalchemy": SQLALCHEMY,
    "sqlalchemy_async": SQLALCHEMY_ASYNC,
    "psycopg": PSYCOPG,
    "psycopg_async": PSYCOPG_ASYNC,
    "asyncpg": ASYNCPG,
}


@pytest.fixture(scope="module")
def host(module_spawn):
    with postgresql_folder(module_spawn) as folder:
        yield folder


def runs_of(row):
    return {each["text"]: each["count"] for each in row["queries"]}


@pytest.mark.parametrize("library", LIBRARIES)
def test_queries_are_counted_once_and_keep_no_value(spawn, host, library):
    start = f"import asyncio, os, liveflame\nHOST = {host!r}\n"
    child = spawn.profiled(start + LIBRARIES[library] + PROGRAM)
    child.expect("True")
    rows = operations(child)
    assert child.status()["integration_notes"] == []
    runs = runs_of(rows["list"])
    assert (runs["SELECT length(?)"], runs["SELECT ?, ?, ? IN (?)"]) == (90, 3)
    assert runs_of(rows["failing"])["SELECT ? + missing"] == 1

    def stack_of_wait():
        stacks = child.folded(mode="wall", label="operation:waiting")
        return next((stack for stack in stacks if "SELECT pg_sleep(?)" in stack[-1]), None)

    assert any(frame.startswith("main ") for frame in wait_until(stack_of_wait))
    repeats = [each for each in findings(child) if "SELECT length(?)" in each["summary"]]
    assert [(each["kind"], each["operation"]) for each in repeats] == [("repeated_query", "list")]
    assert "30 times" in repeats[0]["summary"]
    assert "one_by_one" in json.dumps(child.get("api/v1/findings").json())
    assert "SELECT length(?)" in report_of(spawn, child)
    assert "hunter2" not in json.dumps(child.profile()) + child.stderr
