"""Real frameworks under their real servers, unchanged: one report names the planted fault."""

import socket
import sys

import pytest

from calls import counts, labels_under, operations, wait_for_counts
from frameworks import SERVICES, report_of, site_of
from harness import WORKLOADS, Api, wait_until
from launching import attach
from loops import findings

pytestmark = [pytest.mark.once, pytest.mark.slow]


def open_stream(site):
    client = socket.create_connection(("127.0.0.1", site.port))
    client.sendall(b"GET /stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
    return client


def check_service(spawn, api, site, parameter):
    item, fault = f"GET /items/{parameter}", f"GET /fault/{parameter}"
    for number in range(5):
        site.get(f"items/{number}").ok()
        site.get(f"fault/{number}").ok()
    assert site.get("nowhere").status == 404
    with open_stream(site):
        wait_for_counts(api, {item: 5, fault: 5, "GET [unrouted]": 1, "GET /stream": 1})
    assert labels_under(api, "planted_fault", "cpu") == [{"operation": fault}]
    report = report_of(spawn, api)
    assert fault in report
    assert "planted_fault" in report


@pytest.mark.parametrize("name", SERVICES)
def test_each_request_is_an_operation(spawn, name):
    program, parameter = SERVICES[name]
    child = spawn.profiled(program)
    site = site_of(child)
    check_service(spawn, child, site, parameter)
    if name in ("flask", "django"):
        # The server abandons a stream whose client has gone before the first piece is written.
        with open_stream(site):
            assert labels_under(child, "pieces") == [{"operation": "GET /stream"}]
    assert child.status()["integration_notes"] == []


@pytest.mark.parametrize("name", ["fastapi", "aiohttp"])
def test_a_service_that_is_serving_already_can_be_attached_to(spawn, name):
    program, parameter = SERVICES[name]
    child = spawn.plain(program)
    site = site_of(child)
    site.get("items/1").ok()
    check_service(spawn, attach(spawn, child), site, parameter)


def test_one_report_names_the_causes_in_the_bookshop(spawn):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        site = Api(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        gunicorn = sys.executable, "-m", "gunicorn", "--pythonpath", WORKLOADS
        command = *gunicorn, "--bind", f"fd://{listener.fileno()}", "bookshop:application"
        child = spawn.cli("run", "--port=0", "--", *command, pass_fds=[listener.fileno()])
    rounds = 25
    for _ in range(rounds):
        for path in ("api/books/", "api/authors/", "catalogue/"):
            site.get(path).ok()
    names = "GET /api/books/", "GET /api/authors/", "GET /catalogue/"
    wait_until(lambda: counts(child) == dict.fromkeys(names, rounds))

    rows = operations(child)
    runs = [sorted(query["count"] / rounds for query in rows[name]["queries"]) for name in names]
    assert runs == [[1, 50, 50], [1], [1]]
    repeats = [each for each in findings(child) if each["kind"] == "repeated_query"]
    assert [each["operation"] for each in repeats] == ["GET /api/books/"] * 2
    assert all("50 times" in each["summary"] for each in repeats)
    assert all("Serializer" in each["summary"] for each in repeats)

    report = report_of(spawn, child)
    query = 'FROM "bookshop_author" WHERE "bookshop_author"."id" = ?'
    for cause in ("GET /api/books/", "BookSerializer", query, "blurb.html:2"):
        assert cause in report
