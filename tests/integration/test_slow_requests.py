"""Real servers under load: the one slow request in a hundred, workers, and Celery."""

import subprocess

import pytest

from calls import counts, line_of, operations, slow_findings, start_celery
from harness import wait_until, weight_under
from launching import start_server
from profiles import BURN

pytestmark = [pytest.mark.slow, pytest.mark.once]

FASTAPI = """
import asyncio, itertools
import fastapi, liveflame

app = fastapi.FastAPI()
app.add_middleware(liveflame.ASGIMiddleware)
turns = {"async": itertools.count(1), "def": itertools.count(1)}

def usual_work(): burn(0.0005)
def slow_work(): burn(0.1)
async def slow_await(): await asyncio.sleep(0.5)
def slow_wait(): time.sleep(0.5)

@app.get("/async/{id}")
async def in_loop(id):
    if next(turns["async"]) % 100:
        return usual_work()
    slow_work()
    await slow_await()

@app.get("/def/{id}")
def in_pool(id):
    if next(turns["def"]) % 100:
        return usual_work()
    slow_work()
    slow_wait()

@app.get("/")
def ready(): pass
"""
FLASK = """
import flask, liveflame

app = flask.Flask(__name__)
app.wsgi_app = liveflame.WSGIMiddleware(app.wsgi_app)

@app.get("/search/<word>")
def search(word): return burn(0.006) or ""

@app.get("/cart/<int:id>")
def cart(id): return burn(0.002) or ""

@app.get("/")
def ready(): return ""
"""
DJANGO = """
import liveflame
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])

def search(request, word): return burn(0.006) or HttpResponse()
def cart(request, id): return burn(0.002) or HttpResponse()

urlpatterns = [
    path("search/<word>", search),
    path("cart/<int:id>", cart),
    path("", lambda request: HttpResponse()),
]
app = liveflame.WSGIMiddleware(get_wsgi_application())
"""


def launch(spawn, source, *words):
    page, service = start_server(spawn, BURN + source, *words, "app:app")
    service.get("/").ok()
    return page, service


def load(service, path):
    command = ["wrk", "-t1", "-c8", "-d1s", service.url_of(path)]
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize(("kind", "wait"), [("async", "slow_await"), ("def", "slow_wait")])
def test_the_slowest_fastapi_request_shows_the_path_of_one_in_a_hundred(spawn, kind, wait):
    page, service = launch(spawn, FASTAPI, "uvicorn", "--fd={fd}", "--log-level=error")
    name = f"GET /{kind}/{{id}}"

    def enough():
        load(service, f"{kind}/7")
        return counts(page).get(name, 0) >= 600

    wait_until(enough, timeout=60)
    wait_until(lambda: not any(call["ongoing"] for call in operations(page)[name]["slowest"]))
    row = operations(page)[name]
    assert row["cpu"] > 0.5
    # On a starved machine, a usual request can be held up for longer than a slow one takes.
    profiles = ((c, page.folded(operation_id=c["id"], mode="wall")) for c in row["slowest"])
    call, wall = max(profiles, key=lambda each: weight_under(each[1], wait))
    assert call["seconds"] > 0.6
    assert weight_under(wall, wait) > 300_000
    assert weight_under(wall, "usual_work") == 0
    assert sum(wall.values()) / 1e6 == pytest.approx(call["seconds"], rel=0.3)
    assert 30_000 < weight_under(page.folded(operation_id=call["id"]), "slow_work") < 170_000


@pytest.mark.parametrize("source", [FLASK, DJANGO], ids=["flask", "django"])
def test_gunicorns_workers_split_by_operation(spawn, source):
    page, service = launch(spawn, source, "gunicorn", "--bind=fd://{fd}", "--workers=2")
    names = {"search": "GET /search/<word>", "cart": "GET /cart/<int:id>"}

    def workers():
        for view in names:
            load(service, f"{view}/7")
        pids = [row["pid"] for row in page.get("api/v1/processes").ok().json()["processes"]]
        busy = [p for p in pids if all(counts(page, pid=p).get(n, 0) > 20 for n in names.values())]
        return len(busy) == 2 and busy

    pids = wait_until(workers, timeout=60)
    for view, other in [("search", "cart"), ("cart", "search")]:
        name = names[view]
        wait_until(lambda n=name: counts(page)[n] == sum(counts(page, pid=p)[n] for p in pids))
        for pid in pids:
            stacks = page.folded(label=f"operation:{name}", pid=pid)
            assert weight_under(stacks, view) > 0
            assert weight_under(stacks, other) == 0
        labelled = sum(page.folded(label=f"operation:{name}").values()) / 1e6
        assert operations(page)[name]["cpu"] == pytest.approx(labelled, rel=0.1)


def test_the_recipe_for_celery_names_a_task_that_hangs(spawn):
    tasks = """
import socket

@app.task(bind=True)
def quick(self, number):
    assert (self.request.args, self.request.called_directly) == ([number], False)
    print("ran", number, file=open(1, "w", closefd=False), flush=True)

@app.task
def hang():
    ours, theirs = socket.socketpair()
    ours.recv(1)
"""
    sending = "quick.delay(1); quick.delay(2); hang.delay()"
    page, source = start_celery(spawn, "tasks", tasks, sending, ["--slow-after=200ms"])

    assert {page.readline(), page.readline()} == {"ran 1", "ran 2"}
    wait_until(lambda: counts(page) == {"tasks.quick": 2})
    line = line_of(source, "ours.recv")
    wait_until(lambda: f"tasks.py:{line}" in str(slow_findings(page).get("tasks.hang")))
    finding = slow_findings(page)["tasks.hang"]
    assert finding["ongoing"] and finding["pid"] != page.pid
